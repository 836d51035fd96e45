"""Variant calls, genotypes and allele frequencies by maximum likelihood."""

from importlib import import_module
from typing import TYPE_CHECKING

from allelic.errors import AllelicError, AllelicWarning

if TYPE_CHECKING:
    from allelic.calling.explain import explain
    from allelic.calling.job import CallSummary, call
    from allelic.calling.join.job import JoinSummary, join
    from allelic.calling.somatic.explain import explain_somatic
    from allelic.calling.somatic.job import somatic
    from allelic.calling.somatic.summary import SomaticSummary
    from allelic.counting.job import CountSummary, count
    from allelic.frequencies import freq
    from allelic.mixture.job import genotype
    from allelic.mixture.result import Genotyping
    from allelic.phenotypes import Comparison, Compatibility, Estimate, Study
    from allelic.phenotypes.haplotypes.job import haplotypes
    from allelic.phenotypes.haplotypes.results import Haplotypes, HaplotypeStudy

__version__ = "0.1.0"
__all__ = [
    "AllelicError",
    "AllelicWarning",
    "CallSummary",
    "Comparison",
    "Compatibility",
    "CountSummary",
    "Estimate",
    "Genotyping",
    "HaplotypeStudy",
    "Haplotypes",
    "JoinSummary",
    "SomaticSummary",
    "Study",
    "call",
    "count",
    "explain",
    "explain_somatic",
    "freq",
    "genotype",
    "haplotypes",
    "join",
    "somatic",
]
_HOMES = {
    "CallSummary": "calling.job",
    "Comparison": "phenotypes",
    "Compatibility": "phenotypes",
    "CountSummary": "counting.job",
    "Estimate": "phenotypes",
    "Genotyping": "mixture.result",
    "HaplotypeStudy": "phenotypes.haplotypes.results",
    "Haplotypes": "phenotypes.haplotypes.results",
    "SomaticSummary": "calling.somatic.summary",
    "JoinSummary": "calling.join.job",
    "Study": "phenotypes",
    "call": "calling.job",
    "count": "counting.job",
    "explain": "calling.explain",
    "explain_somatic": "calling.somatic.explain",
    "freq": "frequencies",
    "genotype": "mixture.job",
    "haplotypes": "phenotypes.haplotypes.job",
    "somatic": "calling.somatic.job",
    "join": "calling.join.job",
}


def __getattr__(name: str) -> object:
    # Each job loads its own heavy libraries, so none is imported until it is used.
    if name in _HOMES:
        return getattr(import_module(f"allelic.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'allelic' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
