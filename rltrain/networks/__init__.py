"""Function approximators: Keras networks and tables."""
