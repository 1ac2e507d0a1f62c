"""Telling TensorBoard's projector which variables of a checkpoint are embeddings."""

from __future__ import annotations

from google.protobuf import text_format
from tensorboard.plugins.projector.projector_config_pb2 import (
    EmbeddingInfo,
    ProjectorConfig,
    SpriteMetadata,
)

from dfgraph_proto.files import write_whole
from dfgraph_proto.paths import as_path
from dfgraph_writer import SummaryWriter
from dfgraph_writer.projector import CONFIG_NAME

__all__ = ["EmbeddingInfo", "ProjectorConfig", "SpriteMetadata", "visualize_embeddings"]


def visualize_embeddings(summary_writer: SummaryWriter, config: ProjectorConfig) -> None:
    """Store the projector's configuration in a writer's directory."""
    path = as_path(summary_writer.get_logdir()) / CONFIG_NAME
    write_whole(path, text_format.MessageToBytes(config))
