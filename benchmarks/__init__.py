"""Speed and score benchmarks. Not part of the installed package."""
