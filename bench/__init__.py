"""Benchmarks: sonde beside its peers, in one run, without privilege."""
