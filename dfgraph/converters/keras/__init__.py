"""Keras models as graphs. `files` reads the containers, and `models` builds what they describe."""
