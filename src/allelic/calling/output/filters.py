"""FILTER: why a record is not a call that can be trusted."""

from collections.abc import Iterator, Mapping

import numpy as np

from allelic.calling.model.artefacts import EXPLANATIONS
from allelic.files.records import Column
from allelic.jit.compiled import Array

FILTERS = {
    "LowGQ": "The genotype is more likely wrong than right",
    "NoSupport": "No fragment favours a called ALT allele",
    "LowComplexity": "Under 1,000 or more reads that are mostly one base",
    "Mixed": "A haploid with real support for two alleles; GT is the commoner",
    "Errors": "The fitted errors of sequencing or stutter explain the ALT reads",
    "Minority": "The ALT reads are too few for the ploidy",
    "Strand": "Errors on one strand explain the ALT reads",
    "ReadEnds": "Errors near the ends of reads explain the ALT reads",
    "Mismapped": "Reads from another copy of the sequence explain the ALT reads",
}
FLAGS = {name: 1 << bit for bit, name in enumerate(FILTERS)}
_FLAG_OF_WINNER = np.array([FLAGS[explanation.filter] for explanation in EXPLANATIONS])


def filter_definitions(filters: Mapping[str, str] = FILTERS) -> Iterator[str]:
    return (f'FILTER=<ID={name},Description="{meaning}">' for name, meaning in filters.items())


def objections(views: Array) -> Array:
    """(sites, samples) flags for what explains the supported alleles that a genotype lacks."""
    winners = _FLAG_OF_WINNER[views["winner"]]
    is_mixed = (views["ploidy"] == 1) & views["divided"]
    is_mixed &= winners & (FLAGS["Minority"] | FLAGS["Mismapped"]) != 0
    flags: Array = np.where(is_mixed, FLAGS["Mixed"], winners * views["rejects"])
    return flags


def verdicts(views: Array, objected: Array, low_complexity: Array, *, requested: bool) -> Array:
    """Each site's flags. A cohort's site stands if one sample carries it, and a panel's always."""
    is_mixed, carried = objected & FLAGS["Mixed"] != 0, views["carrier"].any(axis=1)
    flags: Array = np.bitwise_or.reduce(objected, axis=1)
    flags[(views["carrier"] & ~is_mixed).any(axis=1)] = 0
    if requested:
        flags &= FLAGS["Mixed"]
    else:
        flags[carried & ~views["attested"].any(axis=1)] |= FLAGS["NoSupport"]
        flags[views["one_sided"][:, 0]] |= FLAGS["Strand"]
        if views.shape[1] == 1:
            flags[
                carried & (flags == 0) & (views["confidence"] < 0.5)[:, 0] & ~views["pooled"][:, 0]
            ] = FLAGS["LowGQ"]
    flags[low_complexity] = FLAGS["LowComplexity"]
    return flags


def flag_names(flags: Array, *, separator: str = ";", if_none: str = "PASS") -> Column:
    kinds, kind = np.unique(flags.ravel(), return_inverse=True)
    names = [
        separator.join(name for name, flag in FLAGS.items() if each & flag) or if_none
        for each in kinds.tolist()
    ]
    return Column.of_texts(names).take(kind)
