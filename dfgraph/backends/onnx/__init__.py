"""Translation to ONNX, for export and for running regions of a plan in ONNX Runtime."""
