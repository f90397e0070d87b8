"""The algorithms, and the registry that names them without loading TensorFlow."""
