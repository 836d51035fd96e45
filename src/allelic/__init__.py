"""Variant calls, genotypes and allele frequencies by maximum likelihood."""

from importlib import import_module
from typing import TYPE_CHECKING

from allelic.errors import AllelicError

if TYPE_CHECKING:
    from allelic.jobs.call import call
    from allelic.jobs.count import count
    from allelic.jobs.explain import explain
    from allelic.jobs.freq import freq
    from allelic.jobs.genotype import genotype

__version__ = "0.1.0"
__all__ = ["AllelicError", "call", "count", "explain", "freq", "genotype"]


def __getattr__(name: str) -> object:
    # Each job loads its own heavy libraries, so none is imported until it is used.
    if name in __all__:
        return getattr(import_module(f"allelic.jobs.{name}"), name)
    raise AttributeError(f"module 'allelic' has no attribute {name!r}")
