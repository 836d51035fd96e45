"""A row for each allele that a tumour or its normal shows, with all that the prior needs of it."""

from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import LONGEST_INDEL, Alleles, last_touched
from allelic.calling.discovery.candidates import Candidates
from allelic.calling.discovery.haplotypes import LONGEST_SPELLING, Masks, masks_of, spell
from allelic.calling.discovery.loci import alleles_of
from allelic.calling.evidence.fragments import TELLING, Evidence, likelihoods_of
from allelic.calling.genotypes import Hypotheses, nth_genotype
from allelic.calling.model.mutations import class_of
from allelic.calling.model.spectrum import FRACTIONS
from allelic.calling.model.variation import CLUSTERING, TYPICAL, Variations, haplotype_rate
from allelic.calling.output.sites import SITE, put_alleles
from allelic.calling.priors.tumour import TUMOUR
from allelic.files.lines import Lines
from allelic.jit.compiled import Array, Row, helper, kernel, row_type
from allelic.reads.batch import Batch
from allelic.reads.records import Codes

_LEAST_FRAGMENTS = 1.5  # expected at its fitted fraction, in either sample

_COUNTED = {
    "key": "i8",
    "locus": "i4",
    "reach": "i4",  # from its key to the end of its locus
    "haplotype": "i4",  # among all the batch's
    "typical_rate": "f4",  # of this mutation, in a typical genome
    "inherited_rate": "f4",  # and in this person's
    "mutation": "u1",  # its class
    "locus_kind": "u1",
    "normal_copies": "u1",  # in the normal's own genotype
    "is_plain": "?",  # an SNV, and the only allele of its locus
    # By sample, as are all that follow.
    "fraction": ("f4", 2),
    "depth": ("i4", 2),
    "reads": ("i4", (2, 2)),  # without the allele, and with it
}
_COUNT = row_type(**_COUNTED)
SHOWN = row_type(
    **_COUNTED,
    error_rate=("f4", 2),
    winner=("u1", 2),  # the likeliest explanation of its reads, if it is absent
    # Log-likelihoods against the peak: of absence, with artefacts allowed for, and on the grid.
    absent=("f2", 2),
    by_fraction=("f2", (2, len(FRACTIONS))),
    low_complexity="?",
    is_callable="?",
    frequency="f4",  # in the population, if it is listed there
)


class Shown(NamedTuple):
    rows: Array  # SHOWN rows
    labels: Lines  # their ID, REF and ALT columns

    def take(self, chosen: Array) -> "Shown":
        labels = self.labels.take(chosen)
        return self if labels is self.labels else Shown(self.rows.take(chosen), labels)


class _Loci(NamedTuple):
    reference: Codes
    pool: Codes
    hypotheses: Hypotheses
    evidence: Evidence
    fractions: Array  # (haplotypes, samples)
    fragments: Array
    normal_genotypes: Array  # (loci,)
    variation: Variations  # one row, for what the person inherited


def shown_alleles(
    batch: Batch,
    candidates: Candidates,
    hypotheses: Hypotheses,
    evidence: Evidence,
    shares: Array,
    normal_genotypes: Array,
    variation: Variations,
) -> Shown:
    """``shares`` is (haplotypes, samples). A normal that is not there has no reads."""
    spans = hypotheses.loci["end"] - hypotheses.loci["start"]
    haplotypes = np.diff(hypotheses.haplotypes.first)
    inserted = np.r_[0, hypotheses.alleles["length"].clip(max=LONGEST_INDEL).cumsum()]
    first = hypotheses.loci["first_allele"]
    letters = 2 * spans + inserted[first + hypotheses.loci["alleles"]] - inserted[first] + 8
    counts = np.zeros(len(shares), _COUNT)
    labels = Lines.with_room(len(shares), letters @ haplotypes)
    fractions, fragments = (shares[name].copy() for name in ("fraction", "fragments"))
    loci = _Loci(
        batch.reference,
        candidates.pool,
        hypotheses,
        evidence,
        fractions,
        fragments,
        normal_genotypes,
        variation,
    )
    count = _list(loci, np.zeros(1, SITE), counts, labels)

    rows = np.zeros(count, SHOWN)
    rows[list(_COUNTED)] = counts[:count]
    rows["key"], own = batch.keys_of(rows["key"]), shares[rows["haplotype"]]
    samples = np.s_[:, : shares.shape[1]]
    rows["error_rate"][samples], rows["winner"][samples] = own["error_rate"], own["winner"]
    for name in ("absent", "by_fraction"):
        rows[name][samples] = np.log(own[name].clip(1e-300))
    ends = labels.ends[:count]
    return Shown(rows, Lines(rows["key"].copy(), ends, labels.text[: ends.max(initial=0)]))


@helper
def _known(masks: Masks, fractions: Array, genotype: Array, haplotype: int) -> int:
    """The alleles on which a haplotype arose: the normal's others, and those of commoner ones."""
    known, sample = 0, TUMOUR
    for other in range(fractions.shape[1]):
        sample = other if fractions[haplotype, other] > fractions[haplotype, sample] else sample
    for other in range(len(masks)):
        is_commoner = (fractions[other, sample], -other) > (
            fractions[haplotype, sample],
            -haplotype,
        )
        is_inherited = other != haplotype and (other == genotype[0] or other == genotype[1])
        known |= masks[other] if is_commoner or is_inherited else 0
    return known


@helper
def _count_reads(masks: Masks, new: int, table: Array, reads: Array) -> None:
    """A fragment is for the allele, or against it, if every haplotype that it fits agrees."""
    for first in range(0, len(table), len(masks)):
        all_have = none_has = True
        for haplotype in range(len(masks)):
            if table[first + haplotype] > TELLING:
                all_have &= masks[haplotype] & new == new
                none_has &= masks[haplotype] & new == 0
        reads[0] += none_has
        reads[1] += all_have


@helper
def _count(loci: _Loci, masks: Masks, new: int, out: Row) -> None:
    first = loci.hypotheses.haplotypes.first[out.locus]
    for sample in range(loci.fractions.shape[1]):
        for haplotype in range(len(masks)):
            if masks[haplotype] & new == new:
                out.fraction[sample] += loci.fractions[first + haplotype, sample]
        out.depth[sample] = loci.evidence.sizes[out.locus, sample]
        table = likelihoods_of(loci.evidence, out.locus, sample, len(masks))
        _count_reads(masks, new, table, out.reads[sample])


@helper
def _span(alleles: Alleles, mask: int) -> tuple[int, int]:
    start, end = -1, 0
    for bit in range(len(alleles)):
        if mask >> bit & 1:
            start = alleles[bit].position if start < 0 else start
            end = max(end, last_touched(alleles[bit]) + 1)
    return start, end


@kernel
def _list(loci: _Loci, sites: Array, rows: Array, labels: Lines) -> int:
    genotype, sizes = np.empty(2, np.int64), np.empty(2, np.int64)
    spellings, site = np.empty((2, LONGEST_SPELLING), np.uint8), sites[0]
    hypotheses, count, at = loci.hypotheses, 0, 0
    for number in range(len(hypotheses.loci)):
        alleles = alleles_of(hypotheses.alleles, hypotheses.loci[number])
        masks, first = masks_of(hypotheses.haplotypes, number), hypotheses.haplotypes.first[number]
        nth_genotype(loci.normal_genotypes[number], 2, genotype)
        for haplotype in range(1, len(masks)):
            mask, fragments = masks[haplotype], loci.fragments[first + haplotype]
            known = _known(masks, loci.fractions[first:], genotype, haplotype)
            new = mask & ~known
            if new == 0 or max(fragments[0], fragments[-1]) < _LEAST_FRAGMENTS:
                continue
            row, span = rows[count], _span(alleles, new)
            row.locus, row.haplotype = number, first + haplotype
            row.typical_rate = haplotype_rate(TYPICAL[0], alleles, new, 0, CLUSTERING)
            row.inherited_rate = haplotype_rate(loci.variation[0], alleles, mask, known, CLUSTERING)
            row.mutation = class_of(loci.reference, alleles, new)
            row.locus_kind = hypotheses.loci[number].kind
            row.is_plain = len(alleles) == 1 and span[1] - span[0] == alleles[0].end - span[0] == 1
            for copy in range(2):
                row.normal_copies += masks[genotype[copy]] & new == new
                sizes[copy] = spell(
                    loci.reference, alleles, loci.pool, new * copy, span, spellings[copy]
                )
            _count(loci, masks, new, row)
            site.position, site.length, site.alleles = span[0], span[1] - span[0], 2
            labels.ends[count] = at = put_alleles(site, spellings, sizes, labels.text, at)
            row.key, row.reach = site.position, hypotheses.loci[number].end - site.position
            count += 1
    return count
