"""From a config and its environment to a checked plan, without TensorFlow."""
