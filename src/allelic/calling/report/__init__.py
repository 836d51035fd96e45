"""What is said of a run: its summary, its report and ``--explain``."""
