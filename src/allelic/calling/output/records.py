"""The text of the VCF records."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.haplotypes import masks_of
from allelic.calling.genotyping.genotypes import UNPHASED, nth_genotype
from allelic.calling.inference import Inference
from allelic.calling.output.marginals import (
    Marginals,
    index_of,
    map_haplotypes,
    marginalise,
    new_marginals,
)
from allelic.calling.output.sites import NO_ALLELE, Sites
from allelic.compiled import Array, Row, helper, kernel, row_type
from allelic.formats.lines import Lines
from allelic.formats.text import COLON, COMMA, MISSING, NEWLINE, TAB, constant, put_number, put_text
from allelic.formats.vcf import definition
from allelic.population.variant_genotypes import first_genotype, genotype_count, next_genotype
from allelic.reads.spans import CONTIG_SHIFT, POSITION_MASK

DEFINITIONS = (
    'FILTER=<ID=LowComplexity,Description="A pile of 1,000 or more reads, most nearly all one base">',
    definition("INFO", "DP", 1, "Integer", "Fragments over the site, in all samples"),
    definition("INFO", "AC", "A", "Integer", "Copies of each allele in the called genotypes"),
    definition("INFO", "AN", 1, "Integer", "Alleles in the called genotypes"),
    definition("FORMAT", "GT", 1, "String", "Genotype"),
    definition("FORMAT", "GQ", 1, "Integer", "Phred-scaled chance that the genotype is wrong"),
    definition("FORMAT", "DP", 1, "Integer", "Fragments over the site; overlapping mates are one"),
    definition("FORMAT", "AD", "R", "Integer", "Fragments that favour each allele"),
    definition("FORMAT", "ADF", "R", "Integer", "Those on the forward strand"),
    definition("FORMAT", "ADR", "R", "Integer", "Those on the reverse strand"),
    definition("FORMAT", "PL", "G", "Integer", "Phred-scaled genotype likelihoods, without priors"),
    definition("FORMAT", "PS", 1, "Integer", "Phase set: the position of its first heterozygote"),
)
COHORT_DEFINITIONS = (
    definition("INFO", "AF", "A", "Float", "Maximum-likelihood allele frequency"),
    definition("FORMAT", "GP", "G", "Float", "Posterior probability of each genotype"),
    definition("FORMAT", "DS", "A", "Float", "Expected copies of each allele"),
)

TOP_GQ = 99
PHRED = 10 / math.log(10)
TOP_PL = 2550
_SLASH, _BAR = b"/|"
_PASS, _LOW_COMPLEXITY = constant("\tPASS\tDP="), constant("\tLowComplexity\tDP=")
_AC, _AN, _AF = constant(";AC="), constant(";AN="), constant(";AF=")
_FORMAT, _COHORT_FORMAT = constant("\tGT:GQ:DP:AD:ADF:ADR:PL:PS"), constant(":GP:DS")

# What the summary and the report need to know about each site.
DIGEST = row_type(
    heterozygotes="i4",
    homozygotes="i4",
    depth="i4",
    reference_reads="i4",  # these two are summed over the samples that carry an allele
    other_reads="i4",
)


class _Context(NamedTuple):
    names: Array  # each site's contig is names[name_spans[site, 0] : name_spans[site, 1]]
    name_spans: Array
    phase_starts: Array  # (cells,) by the first locus of a phase set, its first position
    heterozygous_sites: Array  # (cells,)
    dosages: Array  # (alleles,)


def write_records(
    inference: Inference, sites: Sites, contigs: tuple[str, ...], samples: int
) -> tuple[Lines, Array]:
    """Each site's line, and its DIGEST row."""
    ploidy, cells = int(inference.genotypes.ploidy.max(initial=1)), len(inference.genotypes.calls)
    keys, alleles = sites.rows["key"].copy(), sites.rows["alleles"].astype(np.int64)
    most = int(alleles.max(initial=1))
    context = _Context(
        *contig_names(keys, contigs),
        np.zeros(cells, np.int64),
        np.zeros(cells, np.int8),
        np.empty(most),
    )
    genotypes = np.array([math.comb(count + ploidy - 1, ploidy) for count in range(most + 1)])
    per_sample = 40 + 4 * ploidy + 36 * alleles + 12 * genotypes[alleles]
    per_site = 128 + 24 * alleles + sites.rows["letters"] + np.diff(context.name_spans)[:, 0]
    text = np.empty((samples * per_sample + per_site).sum(), np.uint8)
    lines, digests = Lines(keys, np.empty(len(keys), np.int64), text), np.zeros(len(keys), DIGEST)
    size = _write(inference, sites, new_marginals(samples, most, ploidy), context, lines, digests)
    return lines._replace(text=text[:size]), digests


def contig_names(keys: Array, contigs: tuple[str, ...]) -> tuple[Array, Array]:
    """The text of some contigs' names, and where each key's contig starts and ends in it."""
    numbers, of_key = np.unique(keys >> CONTIG_SHIFT, return_inverse=True)
    names = [contigs[number].encode() for number in numbers.tolist()]
    ends = np.cumsum([0, *map(len, names)])
    return np.frombuffer(b"".join(names), np.uint8), np.column_stack(
        [ends[of_key], ends[of_key + 1]]
    )


def record_without_reads(
    contig: str, position: int, columns: bytes, alleles: int, ploidy: tuple[int, ...]
) -> bytes:
    return b"%b\t%d\t%b%b" % (contig.encode(), position + 1, columns, _no_calls(alleles, ploidy))


@lru_cache(maxsize=64)
def _no_calls(alleles: int, ploidy: tuple[int, ...]) -> bytes:
    cohort, zeros = len(ploidy) > 1, ",".join("0" * alleles)
    info = f"DP=0;AC={zeros[2:] or '.'};AN=0"
    keys = (_FORMAT.tobytes() + _COHORT_FORMAT.tobytes() * cohort).decode()
    calls = (
        f"\t{'/'.join('.' * max(copies, 1))}:.:0:{zeros}:{zeros}:{zeros}:"
        f"{','.join('0' * math.comb(alleles + copies - 1, copies)) if copies else '.'}:."
        + ":.:."
        * cohort
        for copies in ploidy
    )
    return f"\t.\tPASS\t{info}{keys}{''.join(calls)}\n".encode()


@helper
def _rounded(value: float) -> int:
    return int(value + 0.5)


@helper
def _is_heterozygous(alleles: Array, ploidy: int) -> bool:
    differs = False
    for copy in range(1, ploidy):
        differs |= alleles[copy] != alleles[0]
    return differs


@helper
def _count_heterozygous_sites(
    inference: Inference, sites: Sites, samples: int, marginals: Marginals, context: _Context
) -> None:
    """Find where each phase set starts, and which loci are phased within themselves."""
    haplotypes, genotypes = inference.haplotypes, inference.genotypes
    for index in range(len(sites.rows)):
        site = sites.rows[index]
        masks = masks_of(haplotypes, site.locus)
        for cell in range(site.locus * samples, (site.locus + 1) * samples):
            call, ploidy = genotypes.calls[cell], genotypes.ploidy[cell]
            if call.phase_set == UNPHASED or call.best == 0:
                continue
            nth_genotype(call.best, ploidy, marginals.genotype)
            for copy in range(ploidy):
                marginals.genotype[copy] = masks[marginals.genotype[copy]] & site.bits
            if _is_heterozygous(marginals.genotype, ploidy):
                leader = call.phase_set * samples + cell % samples
                context.heterozygous_sites[leader] = min(context.heterozygous_sites[leader] + 1, 2)
                context.phase_starts[leader] = (
                    context.phase_starts[leader] or (site.key & POSITION_MASK) + 1
                )


@helper
def _put_info(
    inference: Inference,
    site: Row,
    haplotypes: int,
    marginals: Marginals,
    digest: Row,
    out: Array,
    at: int,
) -> int:
    """QUAL, FILTER and INFO. The digest gets its counts."""
    genotypes, samples = inference.genotypes, len(marginals.called)
    first, quality, genes = site.locus * samples, 0.0, 0
    for sample in range(samples):
        ploidy, alleles = genotypes.ploidy[first + sample], marginals.called[sample]
        digest.depth += inference.evidence.sizes[first + sample]
        if ploidy and genotypes.calls[first + sample].informative:
            genes += ploidy
            quality -= PHRED * math.log(max(marginals.posteriors[sample, 0], 1e-255))
            heterozygous = _is_heterozygous(alleles, ploidy)
            digest.heterozygotes += heterozygous
            digest.homozygotes += alleles[0] > 0 and not heterozygous
            for allele in range(site.alleles * (heterozygous or alleles[0] > 0)):
                reads = marginals.depths[sample, 0, allele] + marginals.depths[sample, 1, allele]
                digest.reference_reads += reads * (allele == 0)
                digest.other_reads += reads * (allele > 0)
    at = put_number(out, at, TAB, _rounded(10 * max(quality, 0.0)) if genes else MISSING, 1)
    at = put_text(out, at, _LOW_COMPLEXITY if site.low_complexity else _PASS)
    at = put_number(out, at, 0, digest.depth, 0)
    for allele in range(1, site.alleles):
        copies = 0
        for sample in range(samples):
            for copy in range(
                genotypes.ploidy[first + sample] * genotypes.calls[first + sample].informative
            ):
                copies += marginals.called[sample, copy] == allele
        at = put_text(out, at, _AC) if allele == 1 else at
        at = put_number(out, at, COMMA * (allele > 1), copies, 0)
    at = put_number(out, put_text(out, at, _AN), 0, genes, 0)
    for allele in range(1, site.alleles * (samples > 1)):
        frequency, first_haplotype = 0.0, inference.haplotypes.first[site.locus]
        for haplotype in range(haplotypes):
            frequency += inference.frequencies[first_haplotype + haplotype] * (
                marginals.allele_of[haplotype] == allele
            )
        at = put_text(out, at, _AF) if allele == 1 else at
        at = put_number(
            out, at, COMMA * (allele > 1), _rounded(1e6 * frequency) if genes else MISSING, 6
        )
    return at


@helper
def _put_call(
    inference: Inference,
    site: Row,
    sample: int,
    marginals: Marginals,
    context: _Context,
    out: Array,
    at: int,
) -> int:
    """GT to PS."""
    samples = len(marginals.called)
    cell, alleles = site.locus * samples + sample, marginals.called[sample]
    call, ploidy = inference.genotypes.calls[cell], inference.genotypes.ploidy[cell]
    known = call.informative and ploidy > 0
    leader = call.phase_set * samples + sample
    phased = (
        call.phase_set != UNPHASED
        and context.heterozygous_sites[leader] > 1
        and _is_heterozygous(alleles, ploidy)
    )
    called = index_of(alleles, ploidy, marginals.sorted_alleles) if known else NO_ALLELE
    for copy in range(max(ploidy, 1)):
        allele = (
            MISSING if not known else alleles[copy] if phased else marginals.sorted_alleles[copy]
        )
        at = put_number(out, at, TAB if copy == 0 else _BAR if phased else _SLASH, allele, 0)
    wrong = 1 - marginals.posteriors[sample, called] if known else 1.0
    at = put_number(
        out,
        at,
        COLON,
        min(_rounded(-PHRED * math.log(max(wrong, 1e-10))), TOP_GQ) if known else MISSING,
        0,
    )
    at = put_number(out, at, COLON, inference.evidence.sizes[cell], 0)
    for field in range(3):  # both strands, forward, reverse
        for allele in range(site.alleles):
            reads = marginals.depths[sample, 0, allele] * (field != 2) + marginals.depths[
                sample, 1, allele
            ] * (field != 1)
            at = put_number(out, at, COMMA if allele else COLON, reads, 0)
    count, best = genotype_count(site.alleles, ploidy), -math.inf
    for index in range(count):
        best = max(best, marginals.log_likelihoods[sample, index])
    for index in range(count):
        phred = min(PHRED * (best - marginals.log_likelihoods[sample, index]), TOP_PL)
        at = put_number(
            out, at, COMMA if index else COLON, _rounded(phred) if ploidy else MISSING, 0
        )
    return put_number(out, at, COLON, context.phase_starts[leader] if phased else MISSING, 0)


@helper
def _put_posteriors(
    site: Row, sample: int, ploidy: int, marginals: Marginals, dosages: Array, out: Array, at: int
) -> int:
    """GP and DS."""
    count, total = genotype_count(site.alleles, ploidy), 1e-300
    for index in range(count):
        total += marginals.posteriors[sample, index]
    for allele in range(site.alleles):
        dosages[allele] = 0.0
    first_genotype(marginals.genotype, ploidy)
    for index in range(count):
        posterior = marginals.posteriors[sample, index] / total
        at = put_number(
            out, at, COMMA if index else COLON, _rounded(1e3 * posterior) if ploidy else MISSING, 3
        )
        for copy in range(ploidy):
            dosages[marginals.genotype[copy]] += posterior
        next_genotype(marginals.genotype, ploidy)
    for allele in range(1, site.alleles):
        at = put_number(
            out,
            at,
            COMMA if allele > 1 else COLON,
            _rounded(1e3 * dosages[allele]) if ploidy else MISSING,
            3,
        )
    return at


@kernel
def _write(
    inference: Inference,
    sites: Sites,
    marginals: Marginals,
    context: _Context,
    lines: Lines,
    digests: Array,
) -> int:
    haplotypes, samples, out, at = inference.haplotypes, len(marginals.called), lines.text, 0
    _count_heterozygous_sites(inference, sites, samples, marginals, context)
    for index in range(len(sites.rows)):
        site, digest = sites.rows[index], digests[index]
        masks = masks_of(haplotypes, site.locus)
        map_haplotypes(site, sites, masks, marginals)
        for sample in range(samples):
            marginalise(inference, site, sample, samples, len(masks), marginals)
        at = put_text(
            out, at, context.names[context.name_spans[index, 0] : context.name_spans[index, 1]]
        )
        at = put_number(out, at, TAB, (site.key & POSITION_MASK) + 1, 0)
        out[at] = TAB
        at = put_text(out, at + 1, sites.text[site.first_letter :][: site.letters])
        at = _put_info(inference, site, len(masks), marginals, digest, out, at)
        at = put_text(out, at, _FORMAT)
        at = put_text(out, at, _COHORT_FORMAT) if samples > 1 else at
        for sample in range(samples):
            at = _put_call(inference, site, sample, marginals, context, out, at)
            if samples > 1:
                ploidy = inference.genotypes.ploidy[site.locus * samples + sample]
                at = _put_posteriors(site, sample, ploidy, marginals, context.dosages, out, at)
        out[at] = NEWLINE
        at = lines.ends[index] = at + 1
    return at
