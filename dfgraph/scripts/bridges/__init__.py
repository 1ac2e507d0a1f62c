"""NumPy, Python and other libraries as the programs of TensorFlow 1's day knew them."""
