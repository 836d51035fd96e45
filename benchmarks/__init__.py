"""Times every feature beside its peer. Run it with ``python -m benchmarks``."""
