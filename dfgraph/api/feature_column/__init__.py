"""`tf.feature_column`: descriptions of how raw features become the input of a model."""

from dfgraph.api.feature_column.categorical import WeightedColumn as weighted_categorical_column
from dfgraph.api.feature_column.categorical import (
    categorical_column_with_hash_bucket,
    categorical_column_with_identity,
    categorical_column_with_vocabulary_file,
    categorical_column_with_vocabulary_list,
    crossed_column,
)
from dfgraph.api.feature_column.dense import BucketizedColumn as bucketized_column
from dfgraph.api.feature_column.dense import EmbeddingColumn as embedding_column
from dfgraph.api.feature_column.dense import IndicatorColumn as indicator_column
from dfgraph.api.feature_column.dense import NumericColumn as numeric_column
from dfgraph.api.feature_column.dense import shared_embedding_columns
from dfgraph.api.feature_column.models import input_layer, linear_model, make_parse_example_spec
from dfgraph.api.importing import declare_namespace

__all__ = [
    "bucketized_column",
    "categorical_column_with_hash_bucket",
    "categorical_column_with_identity",
    "categorical_column_with_vocabulary_file",
    "categorical_column_with_vocabulary_list",
    "crossed_column",
    "embedding_column",
    "indicator_column",
    "input_layer",
    "linear_model",
    "make_parse_example_spec",
    "numeric_column",
    "shared_embedding_columns",
    "weighted_categorical_column",
]

declare_namespace(__name__)
