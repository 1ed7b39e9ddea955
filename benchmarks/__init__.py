"""Benchmarks. Run each as `python -m benchmarks.<name>`."""
