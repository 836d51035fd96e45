"""The fields of the output. Each is defined, and given its values, in one place."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.loci import SNV
from allelic.calling.genotypes import starts_of
from allelic.calling.output.filters import FLAGS, flag_names
from allelic.calling.output.marginals import Marginals
from allelic.calling.output.sites import NO_LOCUS, Sites
from allelic.files import records
from allelic.files.lines import Lines
from allelic.files.records import FORMAT, GENOTYPE, INFO, Column, Field, Records
from allelic.files.text import MISSING, TAB
from allelic.jit.compiled import Array
from allelic.reads.spans import CONTIG_SHIFT, POSITION_MASK, Keys

PHRED = 10 / math.log(10)
TOP_GQ, TOP_PL = 99, 2550  # GATK's cap, and ten times bcftools'
ALWAYS, IN_COHORTS, IN_GVCF, IN_PANELS, IN_POOLS, IN_FAMILIES = 1, 2, 4, 8, 16, 32
_NORMAL_QUANTILE = 1.96  # of a 95% interval
# How far the log of an allele's balance strays from its kind's, for SNVs and for indels.
_BALANCE_DOUBT = 0.02, 0.1


class Shown(NamedTuple):
    """What the fields are made from."""

    sites: Sites
    marginals: Marginals
    objections: Array  # (sites, samples) flags
    verdicts: Array  # (sites,) flags
    shares: Array  # (sites, samples) of the fragments that were kept

    @property
    def views(self) -> Array:
        return self.marginals.views

    @property
    def alleles(self) -> Array:
        """(sites, samples) how many each site has."""
        return np.broadcast_to(self.sites.rows["alleles"][:, None], self.views.shape)

    @property
    def is_known(self) -> Array:
        """(sites,) whether any sample has a call."""
        return np.asarray(self.views["known"].any(axis=1))

    @property
    def has_posteriors(self) -> Array:
        """(sites, samples)"""
        has: Array = (self.views["ploidy"] > 0) & (self.sites.rows["locus"] != NO_LOCUS)[:, None]
        return has

    def non_reference(self, chosen: Array) -> tuple[Array, Array]:
        """(chosen sites, samples) the fragments that favour an allele, and the share not REF."""
        sums, start = (
            np.r_[0, self.marginals.depths.ravel().cumsum()[1::2]],
            self.views["first_allele"][chosen],
        )
        reads = sums[start + self.alleles[chosen]] - sums[start]
        return reads, 1 - (sums[start + 1] - sums[start]) / reads.clip(1)


Values = Callable[[Shown], Column]
_FIELDS: dict[Field, tuple[int, Values | None]] = {}


def _field(field: Field, values: Values | None, used: int = ALWAYS) -> Field:
    _FIELDS[field] = used, values
    return field


def fields_of_run(
    *, cohort: bool, gvcf: bool, panel: bool, pool: bool, pedigree: bool = False
) -> tuple[Field, ...]:
    run = ALWAYS | IN_COHORTS * cohort | IN_GVCF * gvcf | IN_PANELS * panel | IN_POOLS * pool
    run |= IN_FAMILIES * pedigree
    return *records.FIXED_FIELDS, *(field for field, (used, _) in _FIELDS.items() if used & run)


def tabulate(shown: Shown, fields: tuple[Field, ...], contigs: tuple[str, ...]) -> Records:
    columns = place_columns(shown.sites.labels.keys, contigs) | label_columns(shown.sites.labels)
    columns |= {records.QUAL: _quality(shown), records.FILTER: flag_names(shown.verdicts)}
    for field in fields[len(records.FIXED_FIELDS) :]:
        if values := _FIELDS[field][1]:
            columns[field] = values(shown)
    return Records(fields, columns, shown.views.shape[1])


def place_columns(keys: Keys, contigs: tuple[str, ...]) -> dict[Field, Column]:
    numbers, of_key = np.unique(keys >> CONTIG_SHIFT, return_inverse=True)
    names = Column.of_texts([contigs[number] for number in numbers.tolist()])
    return {records.CHROM: names.take(of_key), records.POS: Column.of((keys & POSITION_MASK) + 1)}


def label_columns(lines: Lines) -> dict[Field, Column]:
    _, ends, text = lines
    tabs = np.flatnonzero(text == TAB).reshape(-1, 2)
    edges = np.column_stack([np.r_[0, ends][:-1] - 1, tabs, ends])
    cells = Column(text[text != TAB], np.diff(edges).reshape(-1, 1) - 1)
    labels = records.ID, records.REF, records.ALT
    return {field: cells.take(3 * np.arange(len(ends)) + at) for at, field in enumerate(labels)}


def _phred(chance: Array) -> Array:
    phreds: Array = -PHRED * np.log(chance.clip(1e-255, 1))
    return phreds


def _whole(values: Array, known: Array | bool = True) -> Array:
    return np.where(known, values + 0.5, MISSING).astype(np.int32)


def _without_reference(values: Array, alleles: Array) -> Column:
    return Column(np.delete(values, starts_of(alleles).ravel()), alleles - 1)


def _quality(shown: Shown) -> Column:
    known = shown.views["known"]
    return Column.of((_phred(shown.views["absent"]) * known).sum(axis=1), shown.is_known)


def _called_copies(shown: Shown) -> Array:
    return np.asarray(shown.views["ploidy"] * shown.views["known"])


def _allele_counts(shown: Shown) -> Column:
    alleles, called = shown.alleles[:, :1], shown.marginals.called
    counts = np.bincount((starts_of(alleles)[..., None] + called).ravel(), minlength=alleles.sum())
    return _without_reference(counts, alleles)


def _frequencies(shown: Shown) -> Column:
    alleles, is_known = shown.alleles[:, :1], shown.is_known
    values, sizes = _without_reference(shown.marginals.frequencies, alleles)
    return Column(values[is_known.repeat(sizes[:, 0])], sizes * is_known[:, None])


def _mapping_quality(shown: Shown) -> Column:
    squares, depth = (shown.views[name].sum(axis=1) for name in ("mapq_squares", "depth"))
    return Column.of(np.sqrt(squares / depth.clip(1)), depth > 0)


def _artefacts(shown: Shown) -> Column:
    flags = np.bitwise_or.reduce(shown.objections, axis=1) & ~shown.verdicts & ~FLAGS["Mixed"]
    return flag_names(flags, separator=",", if_none="")


def _genotypes(shown: Shown) -> Column:
    views, called = shown.views, shown.marginals.called
    copies, is_phased = views["ploidy"].clip(1), views["phase_set"][..., None] > 0
    alleles = np.where(views["known"][..., None], called << 1 | is_phased, MISSING)
    return Column(alleles[np.arange(called.shape[2]) < copies[..., None]], copies)


def _genotype_quality(shown: Shown) -> Column:
    quality = np.minimum(_phred(1 - shown.views["confidence"]), TOP_GQ)
    return Column.of(_whole(quality, shown.views["known"]))


def _likelihoods(shown: Shown) -> Column:
    sizes, phreds = shown.views["genotypes"], -PHRED * shown.marginals.log_likelihoods
    has_copies = (shown.views["ploidy"] > 0).repeat(sizes.ravel())
    return Column(_whole(np.minimum(phreds, TOP_PL), has_copies), sizes)


def _phase_sets(shown: Shown) -> Column:
    return Column.of(np.where(shown.views["phase_set"], shown.views["phase_set"], MISSING))


def _new_mutation_quality(shown: Shown) -> Column:
    inherited = shown.views["inherited"]
    quality = np.minimum(_phred(inherited), TOP_GQ)
    return Column.of(_whole(quality, shown.views["known"] & (inherited >= 0)))


def _posteriors(shown: Shown) -> Column:
    return only(Column(shown.marginals.posteriors, shown.views["genotypes"]), shown.has_posteriors)


def _dosages(shown: Shown) -> Column:
    return only(_without_reference(shown.marginals.dosages, shown.alleles), shown.has_posteriors)


def only(column: Column, known: Array) -> Column:
    """The column, with a single missing value in each cell that is not ``known`` or is empty."""
    known = known & (column.sizes > 0)
    sizes = np.where(known, column.sizes, 1)
    values = np.full(sizes.sum(), MISSING, column.values.dtype)
    values[known.repeat(sizes.ravel())] = column.values[known.repeat(column.sizes.ravel())]
    return Column(values, sizes)


def fraction_bounds(fractions: Array, reads: Array, kinds: Array, side: int) -> Array:
    """The fractions, or with ``side`` -1 or 1, a bound of Wilson's (1927) interval for each."""
    fractions, doubt = fractions.clip(0, 1), np.where(kinds == SNV, *_BALANCE_DOUBT)
    variance = fractions * (1 - fractions)
    pull = (side * _NORMAL_QUANTILE) ** 2 * (1 / reads.clip(1) + doubt**2 * variance)
    reach = side * np.sqrt(pull * (variance + pull / 4))
    return np.asarray(((fractions + pull / 2 + reach) / (1 + pull)).clip(0, 1))


def _fractions(shown: Shown, side: int) -> Column:
    reads, _ = shown.non_reference(np.arange(len(shown.views)))
    reads, kinds = (each.repeat(shown.alleles.ravel()) for each in (reads, shown.views["kind"]))
    bounds = fraction_bounds(shown.marginals.fractions, reads, kinds, side)
    is_pooled = shown.views["pooled"]
    values, sizes = only(_without_reference(bounds, shown.alleles), is_pooled)
    has_pool = np.broadcast_to(is_pooled.any(axis=1, keepdims=True), sizes.shape)
    return Column(values[has_pool.repeat(sizes.ravel())], sizes * has_pool)


def _sample_filters(shown: Shown) -> Column:
    flags = shown.objections & FLAGS["Mixed"]
    values, sizes = flag_names(flags[flags.any(axis=1)])
    all_sizes = np.zeros(flags.shape, np.int32)
    all_sizes[flags.any(axis=1)] = sizes.reshape(-1, flags.shape[1])
    return Column(values, all_sizes)


_field(
    Field(INFO, "DP", 1, "Integer", "Fragments over the site, in all samples"),
    lambda shown: Column.of(shown.views["depth"].sum(axis=1)),
)
_field(
    Field(INFO, "AC", "A", "Integer", "Copies of each allele in the called genotypes"),
    _allele_counts,
)
_field(
    Field(INFO, "AN", 1, "Integer", "Alleles in the called genotypes"),
    lambda shown: Column.of(_called_copies(shown).sum(axis=1)),
)
_field(
    Field(INFO, "AF", "A", "Float", "Maximum-likelihood allele frequency", decimals=6),
    _frequencies,
    IN_COHORTS,
)
MQ = _field(
    Field(INFO, "MQ", 1, "Float", "Root mean square MAPQ of the fragments"), _mapping_quality
)
_field(
    Field(INFO, "REJECTED", ".", "String", "What explains a supported allele that no GT has"),
    _artefacts,
)
END = _field(
    Field(INFO, "END", 1, "Integer", "Last position of a reference block or a symbolic allele"),
    lambda shown: Column.of(shown.sites.rows["end"], shown.sites.rows["end"] > 0),
    IN_GVCF | IN_PANELS,
)
PARALOG = _field(
    Field(INFO, "PARALOG", 1, "Float", "Chance that a paralog explains the reads, given 0/0", 4),
    None,
    IN_GVCF,
)
GT = _field(Field(FORMAT, "GT", 1, GENOTYPE, "Genotype"), _genotypes)
GQ = _field(
    Field(FORMAT, "GQ", 1, "Integer", "Phred-scaled chance that the genotype is wrong"),
    _genotype_quality,
)
DP = _field(
    Field(FORMAT, "DP", 1, "Integer", "Fragments over the site; overlapping mates are one"),
    lambda shown: Column.of(shown.views["depth"]),
)
MIN_DP = _field(
    Field(FORMAT, "MIN_DP", 1, "Integer", "Lowest depth in a reference block"), None, IN_GVCF
)
_field(
    Field(FORMAT, "AD", "R", "Integer", "Fragments that favour each allele"),
    lambda shown: Column(
        shown.marginals.depths[:, 0] + shown.marginals.depths[:, 1], shown.alleles
    ),
)
ADF = _field(
    Field(FORMAT, "ADF", "R", "Integer", "Those on the forward strand"),
    lambda shown: Column(shown.marginals.depths[:, 0], shown.alleles),
)
ADR = _field(
    Field(FORMAT, "ADR", "R", "Integer", "Those on the reverse strand"),
    lambda shown: Column(shown.marginals.depths[:, 1], shown.alleles),
)
PL = _field(
    Field(FORMAT, "PL", "G", "Integer", "Phred-scaled genotype likelihoods, without priors"),
    _likelihoods,
)
PS = _field(
    Field(FORMAT, "PS", 1, "Integer", "Phase set: the position of its first heterozygote"),
    _phase_sets,
)
_field(
    Field(FORMAT, "DNQ", 1, "Integer", "Phred-scaled confidence that a child's allele is new"),
    _new_mutation_quality,
    IN_FAMILIES,
)
THIN = _field(
    Field(FORMAT, "THIN", 1, "Float", "Share of the fragments kept, in a thinned pile", decimals=6),
    lambda shown: Column.of(shown.shares, shown.shares.min(axis=1) < 1),
)
for _key, _side, _meaning in (
    ("AF", 0, "Fraction of each allele in a pool"),
    ("AF_LOW", -1, "Lower bound of its 95% interval"),
    ("AF_HIGH", 1, "Upper bound of its 95% interval"),
):
    _field(
        Field(FORMAT, _key, "A", "Float", _meaning, 5), partial(_fractions, side=_side), IN_POOLS
    )
_field(
    Field(FORMAT, "GP", "G", "Float", "Posterior probability of each genotype", decimals=3),
    _posteriors,
    IN_COHORTS,
)
_field(
    Field(FORMAT, "DS", "A", "Float", "Expected copies of each allele", decimals=3),
    _dosages,
    IN_COHORTS,
)
_field(
    Field(FORMAT, "FT", 1, "String", "Mixed, for a haploid with real support for two alleles"),
    _sample_filters,
    IN_COHORTS,
)
