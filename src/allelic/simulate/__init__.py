"""A seeded simulator of aligned reads with a known truth. Try ``python -m allelic.simulate -h``."""

from allelic.simulate.case import Case, simulate
from allelic.simulate.instruments import INSTRUMENTS, Instrument
from allelic.simulate.tumour import simulate_tumour

__all__ = ["INSTRUMENTS", "Case", "Instrument", "simulate", "simulate_tumour"]
