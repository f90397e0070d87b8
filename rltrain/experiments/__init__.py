"""Many runs: sweeps, tuning and comparisons."""
