"""Sites: the records of the output, each a view of one locus at one position."""

from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import LONGEST_INDEL, Alleles, last_touched
from allelic.calling.discovery.haplotypes import (
    LONGEST_SPELLING,
    MOST_HAPLOTYPES,
    Masks,
    masks_of,
    spell,
)
from allelic.calling.discovery.loci import alleles_of
from allelic.calling.genotypes import Likelihoods, nth_genotype
from allelic.calling.inference import Inference
from allelic.calling.model.variation import UNSEEN
from allelic.files.lines import Lines
from allelic.files.text import COMMA, DOT, TAB, constant, put_text
from allelic.genetics.ploidy_rules import MOST_PLOIDY
from allelic.jit.compiled import Array, Row, helper, kernel, row_type
from allelic.reads.batch import Batch
from allelic.reads.records import BASES, Codes
from allelic.reads.scan import SUBSTITUTE

NO_ALLELE = NO_LOCUS = -1
_LETTERS, _NON_REF = constant(BASES), constant(",<NON_REF>")

Site = Row
SITE = row_type(
    bits="i8",  # the locus's alleles that the site is about
    rejected="i8",  # those with real support that no sample's genotype has
    position="i4",  # in the batch
    locus="i4",  # or NO_LOCUS, for a panel's site that lies far from any read
    first_allele="i4",
    alleles="i4",  # the reference included
    other="i4",  # what to call a haplotype that matches none of them, or NO_ALLELE
    deleted="i4",  # and one that lacks this position: a panel's * allele, or NO_ALLELE
    length="i4",  # of REF
    end="i4",  # of a panel's symbolic allele, or 0
)


class Sites(NamedTuple):
    rows: Array  # SITE rows, by key
    masks: Masks  # each allele of each site, as a haplotype's mask within the site's bits
    labels: Lines  # their keys, and their ID, REF and ALT columns
    requested: bool  # whether they are a panel's


class _Carried(NamedTuple):
    """What the samples have at one locus."""

    haplotypes: int  # a bit for each that is in some genotype
    alleles: int
    rejected: int


def find_sites(batch: Batch, inference: Inference, *, snvs_only: bool) -> Sites:
    """A site wherever some sample has an allele in its genotype, or real support for one."""
    hypotheses = inference.likelihoods.of
    alleles, haplotypes = hypotheses.alleles, np.diff(hypotheses.haplotypes.first) + 1
    shown = int((haplotypes * (hypotheses.loci["alleles"] + 1)).sum())
    # Each haplotype is spelled once over its locus, and its deletions may be spelled again.
    letters = int((haplotypes * (hypotheses.loci["end"] - hypotheses.loci["start"])).sum())
    letters += 2 * (MOST_HAPLOTYPES + 1) * (int(alleles["length"].sum()) + LONGEST_INDEL)
    keys, ends = np.empty((2, len(alleles)), np.int64)
    labels = Lines(keys, ends, np.empty(16 * shown + letters, np.uint8))
    sites = Sites(np.zeros(len(alleles), SITE), np.empty(shown, np.int64), labels, False)
    count = _find_sites(
        batch.reference,
        inference.candidates.pool,
        inference.likelihoods,
        inference.posteriors.calls,
        np.bitwise_or.reduce(inference.findings.cells["supported"], axis=1),
        snvs_only,
        sites,
    )
    rows, ends = sites.rows[:count], labels.ends[:count]
    labels = Lines(batch.keys_of(rows["position"]), ends, labels.text[: ends.max(initial=0)])
    return sites._replace(rows=rows, labels=labels)


@helper
def _carried(
    likelihoods: Likelihoods, calls: Array, number: int, supported: int, genotype: Array
) -> _Carried:
    masks, haplotypes, alleles = masks_of(likelihoods.of.haplotypes, number), 0, 0
    for sample in range(calls.shape[1]):
        if calls[number, sample].best and likelihoods.informative[number, sample]:
            ploidy = likelihoods.of.ploidy[number, sample]
            nth_genotype(calls[number, sample].best, ploidy, genotype)
            for copy in range(ploidy):
                haplotypes |= 1 << genotype[copy]
                alleles |= masks[genotype[copy]]
    return _Carried(haplotypes, alleles, supported & ~alleles)


@helper
def _list_alleles(site: Site, masks: Masks, carried: _Carried, out: Masks) -> None:
    """The reference, the alleles that are called, then the first to hold each rejected one."""
    out[0], site.alleles, site.rejected = 0, 1, carried.rejected & site.bits
    unlisted = site.rejected
    for attempt in range(2 * len(masks)):
        haplotype = attempt % len(masks)
        mask = masks[haplotype] & site.bits
        is_new = (
            carried.haplotypes >> haplotype & 1 if attempt < len(masks) else mask & unlisted
        ) != 0
        for index in range(site.alleles):
            is_new &= out[index] != mask
        if is_new:
            out[site.alleles], unlisted = mask, unlisted & ~mask
            site.alleles += 1


@helper
def _gather(
    site: Site,
    alleles: Alleles,
    first: int,
    usable: int,
    masks: Masks,
    carried: _Carried,
    out: Masks,
) -> int:
    """Give a site the alleles from ``first`` that it must hold, and return the next one.

    They are those at its position and, where a haplotype that it changes differs again under its
    REF, all as far as that. In two records, one would deny the other.
    """
    site.position, site.bits, after, reach = (
        alleles[first].position,
        0,
        first,
        alleles[first].position,
    )
    while after < len(alleles) and alleles[after].position <= reach:
        while after < len(alleles) and alleles[after].position <= reach:
            site.bits, after = site.bits | usable & 1 << after, after + 1
        _list_alleles(site, masks, carried, out)
        listed, companions, end = 0, 0, site.position + 1
        for index in range(site.alleles):
            listed |= out[index]
        for haplotype in range(len(masks)):
            if carried.haplotypes >> haplotype & 1 and masks[haplotype] & site.bits:
                companions |= masks[haplotype] & usable
        for bit in range(first, len(alleles)):
            allele = alleles[bit]
            if listed >> bit & 1:
                end = max(end, last_touched(allele) + 1)
            elif companions >> bit & 1 and allele.position < end:
                reach = allele.position
        site.length = end - site.position
    return after


@helper
def put_alleles(site: Site, spellings: Array, sizes: Array, out: Array, at: int) -> int:
    """ID, REF and ALT, less any bases that all the alleles share at either end."""
    lead = trail = 0
    while True:
        can_trim = same_lead = same_trail = True
        for index in range(site.alleles):
            can_trim &= sizes[index] - lead - trail > 1
            if can_trim:
                last = spellings[index, sizes[index] - 1 - trail]
                same_trail &= last == spellings[0, sizes[0] - 1 - trail]
                same_lead &= spellings[index, lead] == spellings[0, lead]
        if not (can_trim and (same_trail or same_lead)):
            break
        lead, trail = lead + (not same_trail), trail + same_trail
    site.position, site.length = site.position + lead, site.length - lead - trail
    out[at] = DOT
    at += 1
    for index in range(site.alleles):
        out[at] = COMMA if index > 1 else TAB
        at += 1
        for place in range(lead, sizes[index] - trail):
            out[at] = _LETTERS[spellings[index, place]]
            at += 1
    return at


@helper
def _are_alike(spellings: Array, sizes: Array) -> bool:
    """An insertion and a deletion in one repeat may undo each other, and leave ALT as REF."""
    same = sizes[0] == sizes[1]
    for index in range(sizes[0]):
        same = same and spellings[0, index] == spellings[1, index]
    return bool(same)


@kernel
def _find_sites(
    reference: Codes,
    pool: Codes,
    likelihoods: Likelihoods,
    calls: Array,
    supported: Array,
    snvs_only: bool,
    sites: Sites,
) -> int:
    genotype, sizes = np.empty(MOST_PLOIDY, np.int64), np.empty(MOST_HAPLOTYPES + 1, np.int64)
    spellings = np.empty((len(sizes), LONGEST_SPELLING), np.uint8)
    count = used = at = 0
    for number in range(len(calls)):
        carried = _carried(likelihoods, calls, number, supported[number], genotype)
        if not carried.alleles | carried.rejected:
            continue
        alleles = alleles_of(likelihoods.of.alleles, likelihoods.of.loci[number])
        masks, usable, bit = masks_of(likelihoods.of.haplotypes, number), 0, 0
        for index in range(len(alleles)):
            usable |= int(alleles[index].kind == SUBSTITUTE or not snvs_only) << index
        while bit < len(alleles):
            site, listed = sites.rows[count], sites.masks[used:]
            bit = _gather(site, alleles, bit, usable, masks, carried, listed)
            if site.alleles == 1:
                continue
            site.locus, site.first_allele = number, used
            site.other = site.deleted = NO_ALLELE
            span = int(site.position), site.position + site.length
            for index in range(site.alleles):
                sizes[index] = spell(
                    reference, alleles, pool, listed[index], span, spellings[index]
                )
            if site.alleles == 2 and _are_alike(spellings, sizes):
                continue
            at = put_alleles(site, spellings, sizes, sites.labels.text, at)
            if masks[len(masks) - 1] == UNSEEN:
                site.other, listed[site.alleles] = site.alleles, UNSEEN
                site.bits, site.alleles = site.bits | UNSEEN, site.alleles + 1
                at = put_text(sites.labels.text, at, _NON_REF)
            sites.labels.ends[count] = at
            count, used = count + 1, used + site.alleles
    return count
