"""TensorBoard event files, written and read. Knows no Graph class."""
