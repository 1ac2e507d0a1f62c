"""Exporters, which `train_and_evaluate` calls after each evaluation."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

from dfgraph.api import gfile, train
from dfgraph.api.estimator.estimator import Estimator, versions_in

Results = Mapping[str, Any]


def logged_results(pattern: str) -> dict[int, dict[str, float]]:
    """Return the scalars in the event files that match a pattern, by step."""
    found: dict[int, dict[str, float]] = {}
    for path in sorted(gfile.Glob(pattern)) if gfile.Glob(os.path.dirname(pattern)) else ():
        for event in train.summary_iterator(path):
            for value in event.summary.value:
                if value.HasField("simple_value"):
                    found.setdefault(event.step, {})[value.tag] = value.simple_value
    return dict(sorted(found.items()))


class Exporter:
    """The base of exporters. A subclass gives `name`, which is that of its folder, and `export`."""

    name: str

    def export(
        self,
        estimator: Estimator,
        export_path: str,
        checkpoint_path: str | None,
        eval_result: Results,
        is_the_final_export: bool,
    ) -> bytes | None:
        """Return the folder that was written, or None if this checkpoint is passed over."""
        raise NotImplementedError(f"{type(self).__name__} must define export.")


class LatestExporter(Exporter):
    """Exports every checkpoint that is evaluated, and keeps the last `exports_to_keep`."""

    def __init__(
        self,
        name: str,
        serving_input_receiver_fn: Any,
        assets_extra: Mapping[str, str] | None = None,
        as_text: bool = False,
        exports_to_keep: int | None = 5,
    ) -> None:
        if exports_to_keep is not None and exports_to_keep <= 0:
            raise ValueError(f"exports_to_keep must be positive, got {exports_to_keep}.")
        self.name = name
        self._options = serving_input_receiver_fn, assets_extra, as_text
        self._exports_to_keep = exports_to_keep

    def _wants(self, estimator: Estimator, result: Results, is_final: bool) -> bool:
        return True

    def export(
        self,
        estimator: Estimator,
        export_path: str,
        checkpoint_path: str | None,
        eval_result: Results,
        is_the_final_export: bool,
    ) -> bytes | None:
        if not self._wants(estimator, eval_result, is_the_final_export):
            return None
        folder = estimator.export_saved_model(export_path, *self._options, checkpoint_path)
        if self._exports_to_keep:
            for version in versions_in(export_path)[: -self._exports_to_keep]:
                gfile.DeleteRecursively(os.path.join(export_path, str(version)))
        return folder


class FinalExporter(LatestExporter):
    """Exports once, when training reaches `max_steps`."""

    def __init__(
        self,
        name: str,
        serving_input_receiver_fn: Any,
        assets_extra: Mapping[str, str] | None = None,
        as_text: bool = False,
    ) -> None:
        super().__init__(name, serving_input_receiver_fn, assets_extra, as_text, None)

    def _wants(self, estimator: Estimator, result: Results, is_final: bool) -> bool:
        return is_final


def _has_lower_loss(best_eval_result: Results, current_eval_result: Results) -> bool:
    return bool(current_eval_result["loss"] < best_eval_result["loss"])


class BestExporter(LatestExporter):
    """Exports each model that beats all before it, those of earlier runs included."""

    def __init__(
        self,
        name: str = "best_exporter",
        serving_input_receiver_fn: Any = None,
        event_file_pattern: str | None = "eval/*.tfevents.*",
        compare_fn: Callable[..., bool] = _has_lower_loss,
        assets_extra: Mapping[str, str] | None = None,
        as_text: bool = False,
        exports_to_keep: int | None = 5,
    ) -> None:
        super().__init__(name, serving_input_receiver_fn, assets_extra, as_text, exports_to_keep)
        self._event_file_pattern = event_file_pattern
        self._compare_fn = compare_fn
        self._best: Results | None = None

    def _takes_lead(self, result: Results) -> bool:
        if self._best is not None and not self._compare_fn(self._best, result):
            return False
        self._best = result
        return True

    def _wants(self, estimator: Estimator, result: Results, is_final: bool) -> bool:
        if self._best is None and self._event_file_pattern:
            logged = logged_results(os.path.join(estimator.model_dir, self._event_file_pattern))
            for step, earlier in logged.items():
                if step != result.get("global_step"):
                    self._takes_lead(earlier)
        return self._takes_lead(result)
