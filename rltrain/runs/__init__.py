"""Run folders: their files, checkpoints and metric logs."""
