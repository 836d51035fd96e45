"""The records of ``somatic``: each mutation, and each supported allele that is not one."""

from collections.abc import Sequence

import numpy as np

from allelic.calling.likelihood.fractions import LEAST_SUPPORT
from allelic.calling.model.artefacts import EXPLANATIONS
from allelic.calling.output.fields import GT, PHRED, fraction_bounds, label_columns, place_columns
from allelic.calling.output.filters import FILTERS as CALL_FILTERS
from allelic.calling.output.filters import filter_definitions
from allelic.calling.priors.tumour import NORMAL, TUMOUR, Cause
from allelic.calling.somatic.alleles import Shown
from allelic.files import records
from allelic.files.records import FORMAT, INFO, Column, Field, Records
from allelic.files.text import MISSING
from allelic.jit.compiled import Array

FILTERS = {
    "Germline": "The allele is more likely inherited",
    "InNormal": "The normal shows it too, at a fraction that is neither inherited nor leaked",
    "Contamination": "Another person's DNA explains the ALT reads",
    "Library": "The normal's library has as many such alleles of its own",
    "Errors": "The fitted errors of sequencing, damage or stutter explain the ALT reads",
} | {name: CALL_FILTERS[name] for name in ("Strand", "ReadEnds", "Mismapped", "LowComplexity")}
VERDICTS = ["PASS", *FILTERS]
PASS = 0
_OF_CAUSE = {
    Cause.SOMATIC: "PASS",
    Cause.SHARED: "InNormal",
    Cause.OF_TUMOUR_LIBRARY: "Library",
    Cause.OF_NORMAL_LIBRARY: "InNormal",
    Cause.INHERITED: "Germline",
    Cause.CONTAMINANT: "Contamination",
    Cause.ARTEFACT: "Errors",  # which its own name replaces
    Cause.ERRORS: "Errors",
}
_BY_CAUSE = np.array([VERDICTS.index(_OF_CAUSE[cause]) for cause in Cause])
_BY_WINNER = np.array(
    [VERDICTS.index(e.filter.replace("Minority", "Errors")) for e in EXPLANATIONS]
)
_WORTH_A_LOOK = 0.1  # an allele with this chance of being somatic keeps a record on any support
_HOMOZYGOUS = 0.85  # the fraction above which an inherited allele is written so

_TOTAL_DEPTH = Field(INFO, "DP", 1, "Integer", "Fragments over the site, in all samples")
_DEPTH = Field(FORMAT, "DP", 1, "Integer", "Fragments over the site; overlapping mates are one")
_READS = Field(FORMAT, "AD", "R", "Integer", "Fragments that favour each allele")
_FRACTIONS = {
    0: Field(FORMAT, "AF", "A", "Float", "Fraction of the allele in the sample", 5),
    -1: Field(FORMAT, "AF_LOW", "A", "Float", "Lower bound of its 95% interval", 5),
    1: Field(FORMAT, "AF_HIGH", "A", "Float", "Upper bound of its 95% interval", 5),
}
FIELDS = *records.FIXED_FIELDS, _TOTAL_DEPTH, GT, _DEPTH, _READS, *_FRACTIONS.values()


def definitions_of(samples: Sequence[str]) -> list[str]:
    """The header's FILTER lines, and the roles under Mutect2's names, which other programs read."""
    roles = zip(("tumor_sample", "normal_sample"), samples, strict=False)
    return [*filter_definitions(FILTERS), *(f"{role}={name}" for role, name in roles)]


def verdicts_of(rows: Array, posteriors: Array) -> Array:
    """Each row's place in VERDICTS."""
    rival = np.where(
        posteriors[Cause.SOMATIC] > 0.5, Cause.SOMATIC, posteriors[1:].argmax(axis=0) + 1
    )
    winners = _BY_WINNER[rows["winner"][:, TUMOUR]]
    verdicts = np.where(rival == Cause.ARTEFACT, winners, _BY_CAUSE[rival])
    return np.where(rows["low_complexity"], VERDICTS.index("LowComplexity"), verdicts)


def has_record(rows: Array, posteriors: Array) -> Array:
    """Alleles that the normal's own genotype has are left to ``call``."""
    is_supported = (rows["reads"][:, TUMOUR, 1] >= LEAST_SUPPORT) & ~(
        (rows["normal_copies"] > 0) & (posteriors[Cause.INHERITED] > 0.5)
    )
    return np.asarray(is_supported | (posteriors[Cause.SOMATIC] > _WORTH_A_LOOK))


def tabulate(shown: Shown, posteriors: Array, samples: int, contigs: tuple[str, ...]) -> Records:
    rows, verdicts = shown.rows, verdicts_of(shown.rows, posteriors)
    depths, reads, fractions = (rows[name][:, :samples] for name in ("depth", "reads", "fraction"))
    quality = -PHRED * np.log(posteriors[Cause.SOMATIC + 1 :].sum(axis=0).clip(1e-255, 1))
    pairs = np.full(depths.shape, 2, np.int32)
    columns = place_columns(rows["key"], contigs) | label_columns(shown.labels)
    columns |= {
        records.QUAL: Column.of(quality),
        records.FILTER: Column.of_texts(VERDICTS).take(verdicts),
        _TOTAL_DEPTH: Column.of(depths.sum(axis=1)),
        GT: Column(_genotypes(fractions, depths, verdicts).ravel(), pairs),
        _DEPTH: Column.of(depths),
        _READS: Column(reads.ravel(), pairs),
    }
    for side, field in _FRACTIONS.items():
        bounds = fraction_bounds(fractions, reads.sum(axis=2), rows["locus_kind"][:, None], side)
        columns[field] = Column.of(np.where(depths > 0, bounds, MISSING))
    return Records(FIELDS, columns, samples)


def _genotypes(fractions: Array, depths: Array, verdicts: Array) -> Array:
    """The tumour has the allele. The normal has it if it is inherited."""
    is_inherited = (verdicts == VERDICTS.index("Germline"))[:, None]
    has_allele = is_inherited | (np.arange(depths.shape[1]) != NORMAL)
    alleles = np.stack([is_inherited & (fractions > _HOMOZYGOUS), has_allele], axis=2)
    return np.where(depths[..., None] > 0, alleles.astype(np.int32) << 1, MISSING)
