"""The speed benchmark. `python -m tests.benchmarks.speed --help` lists its sections."""
