"""Recurrent networks: cells, and the functions that run one over time."""

from dfgraph.api.rnn import rnn_cell
from dfgraph.api.rnn.cell import RNNCell
from dfgraph.api.rnn.cells import (
    BasicLSTMCell,
    BasicRNNCell,
    GRUCell,
    LSTMCell,
    LSTMStateTuple,
    MultiRNNCell,
)
from dfgraph.api.rnn.dynamic import bidirectional_dynamic_rnn, dynamic_rnn, raw_rnn
from dfgraph.api.rnn.static import static_bidirectional_rnn, static_rnn, static_state_saving_rnn
from dfgraph.api.rnn.wrappers import (
    DeviceWrapper,
    DropoutWrapper,
    EmbeddingWrapper,
    InputProjectionWrapper,
    OutputProjectionWrapper,
    ResidualWrapper,
)

# The 0.x spellings.
rnn = static_rnn
bidirectional_rnn = static_bidirectional_rnn

__all__ = [
    "BasicLSTMCell",
    "BasicRNNCell",
    "DeviceWrapper",
    "DropoutWrapper",
    "EmbeddingWrapper",
    "GRUCell",
    "InputProjectionWrapper",
    "LSTMCell",
    "LSTMStateTuple",
    "MultiRNNCell",
    "OutputProjectionWrapper",
    "RNNCell",
    "ResidualWrapper",
    "bidirectional_dynamic_rnn",
    "bidirectional_rnn",
    "dynamic_rnn",
    "raw_rnn",
    "rnn",
    "rnn_cell",
    "static_bidirectional_rnn",
    "static_rnn",
    "static_state_saving_rnn",
]
