"""`RunConfig`: where an estimator keeps its model, and how often it saves and logs."""

from __future__ import annotations

import copy
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

from dfgraph.api.train import ClusterSpec
from dfgraph.api.unsupported import why_left_out
from dfgraph_proto import ConfigProto

_NOT_GIVEN: Any = object()
_COUNTS = (
    "save_summary_steps",
    "save_checkpoints_steps",
    "save_checkpoints_secs",
    "keep_checkpoint_max",
    "log_step_count_steps",
)


@dataclass(eq=False)
class RunConfig:
    """By default a checkpoint is saved every 600 seconds; None turns that off."""

    model_dir: Any = None
    tf_random_seed: int | None = None
    save_summary_steps: int | None = 100
    save_checkpoints_steps: int | None = _NOT_GIVEN
    save_checkpoints_secs: float | None = _NOT_GIVEN
    session_config: ConfigProto | None = None
    keep_checkpoint_max: int | None = 5
    keep_checkpoint_every_n_hours: float = 10000
    log_step_count_steps: int | None = 100
    train_distribute: None = None
    device_fn: Callable[..., str] | None = None
    protocol: str | None = None
    eval_distribute: None = None
    experimental_distribute: None = None
    experimental_max_worker_delay_secs: int | None = None
    session_creation_timeout_secs: float = 7200

    # An estimator runs in one process, which is the chief.
    master = evaluation_master = ""
    is_chief = True
    task_type = "worker"
    task_id = global_id_in_cluster = num_ps_replicas = 0
    num_worker_replicas = 1
    service = None
    cluster_spec: ClassVar[ClusterSpec] = ClusterSpec({})

    def __post_init__(self) -> None:
        steps, secs = self.save_checkpoints_steps, self.save_checkpoints_secs
        if steps is _NOT_GIVEN:
            self.save_checkpoints_steps = None
        if secs is _NOT_GIVEN:
            self.save_checkpoints_secs = 600 if steps is _NOT_GIVEN else None
        environment = json.loads(os.environ.get("TF_CONFIG") or "{}")
        if sum(map(len, environment.get("cluster", {}).values())) > 1:
            raise NotImplementedError(
                "TF_CONFIG names a cluster, but an Estimator runs in one process. "
                "Unset it, or use tf.train.Server and tf.train.MonitoredTrainingSession."
            )
        self.model_dir = self.model_dir or environment.get("model_dir")
        self._check()

    def _check(self) -> None:
        if self.train_distribute or self.eval_distribute or self.experimental_distribute:
            raise NotImplementedError(why_left_out("tf.distribute"))
        if None not in (self.save_checkpoints_steps, self.save_checkpoints_secs):
            raise ValueError("Give save_checkpoints_steps or save_checkpoints_secs, not both.")
        for name in _COUNTS:
            if (getattr(self, name) or 0) < 0:
                raise ValueError(f"{name} cannot be negative, got {getattr(self, name)}.")
        self.model_dir = self.model_dir and os.fsdecode(self.model_dir)

    def replace(self, **kwargs: Any) -> Self:
        """Return a copy with other settings. One interval of checkpoints replaces the other."""
        if unknown := kwargs.keys() - {each.name for each in fields(self)}:
            raise ValueError(f"RunConfig has no settings named {sorted(unknown)}.")
        intervals = dict.fromkeys(("save_checkpoints_steps", "save_checkpoints_secs"))
        twin = copy.copy(self)
        vars(twin).update(intervals | kwargs if any(map(kwargs.get, intervals)) else kwargs)
        twin._check()
        return twin
