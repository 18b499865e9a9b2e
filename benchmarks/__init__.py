"""Timings beside R and other libraries: `./run python -m benchmarks --help`."""
