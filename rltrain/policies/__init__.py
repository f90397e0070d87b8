"""A trained policy: its file, acting, evaluating, playing and exporting."""
