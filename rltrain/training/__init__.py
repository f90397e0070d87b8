"""Planning, training, evaluating and exporting."""
