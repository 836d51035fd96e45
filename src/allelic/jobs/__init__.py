"""The library's entry points, one module per command: open files, run a model, write results."""
