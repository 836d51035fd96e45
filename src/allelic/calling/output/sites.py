"""Sites: the records of the output, each a view of one locus at one position."""

from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import LONGEST_INDEL
from allelic.calling.discovery.haplotypes import MOST_HAPLOTYPES, UNSEEN, masks_of
from allelic.calling.genotyping.genotypes import nth_genotype
from allelic.calling.inference import Inference
from allelic.files.text import COMMA, DOT, TAB, constant, put_text
from allelic.genetics.ploidy_rules import MOST_PLOIDY
from allelic.jit.compiled import Array, Row, helper, kernel, row_type
from allelic.reads.batch import Batch
from allelic.reads.records import BASES, DELETE, INSERT
from allelic.reads.scan import SUBSTITUTE

NO_ALLELE = -1
_LETTERS, _NON_REF = constant(BASES), constant(",<NON_REF>")

SITE = row_type(
    key="i8",
    bits="i8",  # the locus's alleles that the site is about
    locus="i4",
    first_allele="i4",
    alleles="i4",  # the reference included
    other="i4",  # what to call a haplotype that matches none of them, or NO_ALLELE
    first_letter="i4",
    letters="i4",
    length="i4",  # of REF
    requested="?",  # by --sites
    low_complexity="?",
)


class Sites(NamedTuple):
    rows: Array  # SITE rows, by key
    masks: Array  # each allele of each site, as a haplotype's mask within the site's bits
    text: Array  # the ID, REF and ALT columns


def find_sites(batch: Batch, inference: Inference, *, snvs_only: bool) -> Sites:
    """A site for each position where some sample's genotype differs from the reference."""
    alleles, most = inference.candidates.alleles, len(inference.haplotypes.masks) + 1
    indel_bases = int(alleles["length"].sum()) + LONGEST_INDEL
    shown = int((np.diff(inference.haplotypes.first) * inference.loci["alleles"]).sum()) + most
    sites = Sites(
        np.zeros(len(alleles), SITE),
        np.empty(shown, np.int64),
        np.empty(shown * 16 + 2 * (MOST_HAPLOTYPES + 1) * indel_bases, np.uint8),
    )
    rows = sites.rows[: _find_sites(batch.reference, inference, snvs_only, sites)]
    rows["key"] = batch.keys_of(rows["key"])
    return sites._replace(rows=rows)


@helper
def _put_allele(
    reference: Array,
    alleles: Array,
    pool: Array,
    span: tuple[int, int],
    mask: int,
    out: Array,
    at: int,
) -> int:
    """Spell the reference from ``span[0]`` to ``span[1]``, with the mask's alleles at its start."""
    out[at], resume = _LETTERS[reference[span[0]]], span[0] + 1
    first, at = at, at + 1
    for bit in range(len(alleles)):
        allele = alleles[bit]
        if mask >> bit & 1:
            out[first] = _LETTERS[allele.base] if allele.kind == SUBSTITUTE else out[first]
            resume += allele.length * (allele.kind == DELETE)
            for index in range(allele.length * (allele.kind == INSERT)):
                out[at] = _LETTERS[pool[allele.inserted + index]]
                at += 1
    for position in range(resume, span[1]):
        out[at] = _LETTERS[reference[position]]
        at += 1
    return at


@helper
def _put_columns(
    reference: Array, alleles: Array, pool: Array, site: Row, masks: Array, out: Array
) -> int:
    """ID, REF and ALT. REF is as long as the longest deletion needs."""
    site.length = 1
    for index in range(len(masks)):
        for bit in range(len(alleles)):
            if masks[index] >> bit & 1 and alleles[bit].kind == DELETE:
                site.length = max(site.length, 1 + alleles[bit].length)
    span, at = (site.key, site.key + site.length), site.first_letter + 1
    out[site.first_letter] = DOT
    for index in range(len(masks)):
        out[at] = COMMA if index > 1 else TAB
        at = _put_allele(reference, alleles, pool, span, masks[index], out, at + 1)
    return int(at)


@helper
def _called_haplotypes(inference: Inference, number: int, genotype: Array) -> int:
    """A bit for each haplotype in any sample's genotype."""
    genotypes, called = inference.genotypes, 0
    samples = len(genotypes.calls) // len(inference.loci)
    for cell in range(number * samples, (number + 1) * samples):
        if genotypes.calls[cell].best and genotypes.calls[cell].informative:
            nth_genotype(genotypes.calls[cell].best, genotypes.ploidy[cell], genotype)
            for copy in range(genotypes.ploidy[cell]):
                called |= 1 << genotype[copy]
    return called


@helper
def _list_alleles(site: Row, masks: Array, called: int, out: Array) -> None:
    out[site.first_allele], site.alleles = 0, 1
    for haplotype in range(len(masks)):
        is_new = called >> haplotype & 1 == 1
        for index in range(site.first_allele, site.first_allele + site.alleles):
            is_new &= out[index] != masks[haplotype] & site.bits
        if is_new:
            out[site.first_allele + site.alleles] = masks[haplotype] & site.bits
            site.alleles += 1


@kernel
def _find_sites(reference: Array, inference: Inference, snvs_only: bool, sites: Sites) -> int:
    """Until the caller converts it, a site's key is its position in the batch."""
    haplotypes, genotype = inference.haplotypes, np.empty(MOST_PLOIDY, np.int64)
    count = used = at = 0
    for number in range(len(inference.loci)):
        locus = inference.loci[number]
        masks = masks_of(haplotypes, number)
        alleles = inference.candidates.alleles[locus.first_allele :][: locus.alleles]
        called, bits = _called_haplotypes(inference, number, genotype), 0
        for bit in range(len(alleles) * (called > 1)):
            position = alleles[bit].position
            bits |= int(alleles[bit].kind == SUBSTITUTE or not snvs_only) << bit
            if bit + 1 < len(alleles) and alleles[bit + 1].position == position:
                continue
            site = sites.rows[count]
            site.key, site.locus, site.bits, site.first_allele = position, number, bits, used
            site.other, site.first_letter, bits = NO_ALLELE, at, 0
            _list_alleles(site, masks, called, sites.masks)
            if site.alleles == 1:
                continue
            site_masks, pool = sites.masks[used : used + site.alleles], inference.candidates.pool
            at = _put_columns(reference, alleles, pool, site, site_masks, sites.text)
            if masks[len(masks) - 1] == UNSEEN:
                site.other, sites.masks[used + site.alleles] = site.alleles, UNSEEN
                site.bits, site.alleles = site.bits | UNSEEN, site.alleles + 1
                at = put_text(sites.text, at, _NON_REF)
            site.letters = at - site.first_letter
            count, used = count + 1, used + site.alleles
    return count
