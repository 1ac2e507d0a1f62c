"""`tf.saved_model`: a folder with a graph, its variables, its assets and its signatures."""

# ruff: noqa: F401
from dfgraph.api.importing import declare_namespace
from dfgraph.api.saved_model import (
    builder,
    constants,
    loader,
    main_op,
    signature_constants,
    signature_def_utils,
    tag_constants,
    utils,
)
from dfgraph.api.saved_model.builder import SavedModelBuilder, simple_save
from dfgraph.api.saved_model.constants import *
from dfgraph.api.saved_model.loader import contains_saved_model, load, maybe_saved_model_directory
from dfgraph.api.saved_model.main_op import main_op_with_restore
from dfgraph.api.saved_model.signature_constants import *
from dfgraph.api.saved_model.signature_def_utils import (
    build_signature_def,
    classification_signature_def,
    is_valid_signature,
    predict_signature_def,
    regression_signature_def,
)
from dfgraph.api.saved_model.tag_constants import *
from dfgraph.api.saved_model.utils import *

Builder = SavedModelBuilder


declare_namespace(__name__)
