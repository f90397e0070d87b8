"""What each algorithm takes under `params`. Nothing here imports TensorFlow."""
