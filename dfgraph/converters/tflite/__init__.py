"""TFLite models as graphs of TensorFlow's ops. `reader.py` is the way in."""
