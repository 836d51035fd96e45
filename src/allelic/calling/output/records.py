"""The text of the VCF records."""

import math

import numpy as np

from allelic.calling.output.fields import COHORT_FORMAT, FORMAT, PHRED, TOP_GQ, TOP_PL, contig_names
from allelic.calling.output.marginals import Marginals, table_start
from allelic.calling.output.sites import Sites
from allelic.files.lines import Lines
from allelic.files.text import COLON, COMMA, MISSING, NEWLINE, TAB, constant, put_number, put_text
from allelic.genetics.genotypes import first_genotype, genotype_count, next_genotype
from allelic.genetics.ploidy_rules import MOST_PLOIDY
from allelic.jit.compiled import Array, Row, helper, kernel
from allelic.reads.spans import POSITION_MASK

_SLASH, _BAR = b"/|"
_PASS, _LOW_GQ = constant("\tPASS"), constant("\tLowGQ")
_LOW_COMPLEXITY = constant("\tLowComplexity")
_DP, _AC, _AN, _AF = (constant(text) for text in ("\tDP=", ";AC=", ";AN=", ";AF="))
_FORMAT, _COHORT_FORMAT = constant(FORMAT), constant(COHORT_FORMAT)


def write_records(sites: Sites, marginals: Marginals, contigs: tuple[str, ...]) -> Lines:
    keys, (_, samples, ploidy) = sites.rows["key"].copy(), marginals.called.shape
    names, name_spans = contig_names(keys, contigs)
    alleles, genotypes = marginals.first_allele[-1], marginals.first_genotype[-1]
    room = samples * (len(keys) * (40 + 4 * ploidy) + 36 * alleles + 12 * genotypes)
    room += 128 * len(keys) + 24 * alleles + sites.rows["letters"].sum() + np.diff(name_spans).sum()
    lines = Lines(keys, np.empty(len(keys), np.int64), np.empty(room, np.uint8))
    return lines._replace(text=lines.text[: _write(sites, marginals, names, name_spans, lines)])


@helper
def _rounded(value: float) -> int:
    return int(value + 0.5)


@helper
def _put_verdict(site: Row, views: Array, out: Array, at: int) -> int:
    """QUAL and FILTER. A cohort's sites and a panel's hold whatever their genotypes' quality."""
    quality, known = 0.0, False
    for sample in range(len(views)):
        if views[sample].known:
            quality, known = quality - PHRED * math.log(max(views[sample].absent, 1e-255)), True
    at = put_number(out, at, TAB, _rounded(10 * max(quality, 0.0)) if known else MISSING, 1)
    doubtful = len(views) == 1 and not site.requested and views[0].confidence < 0.5
    return put_text(
        out, at, _LOW_COMPLEXITY if site.low_complexity else _LOW_GQ if doubtful else _PASS
    )


@helper
def _put_info(views: Array, called: Array, frequencies: Array, out: Array, at: int) -> int:
    depth = genes = 0
    for sample in range(len(views)):
        depth += views[sample].depth
        genes += views[sample].ploidy * views[sample].known
    at = put_number(out, put_text(out, at, _DP), 0, depth, 0)
    for allele in range(1, len(frequencies)):
        copies = 0
        for sample in range(len(views)):
            for copy in range(views[sample].ploidy):
                copies += called[sample, copy] == allele
        at = put_text(out, at, _AC) if allele == 1 else at
        at = put_number(out, at, COMMA * (allele > 1), copies, 0)
    at = put_number(out, put_text(out, at, _AN), 0, genes, 0)
    for allele in range(1, len(frequencies) * (len(views) > 1 and genes > 0)):
        at = put_text(out, at, _AF) if allele == 1 else at
        at = put_number(out, at, COMMA * (allele > 1), _rounded(1e6 * frequencies[allele]), 6)
    return at


@helper
def _put_genotype(view: Row, called: Array, out: Array, at: int) -> int:
    """GT, GQ and DP."""
    for copy in range(1, view.ploidy * (view.phase_start == 0)):  # unphased alleles are sorted
        for place in range(copy, 0, -1):
            before, here = called[place - 1], called[place]
            called[place - 1], called[place] = min(before, here), max(before, here)
    for copy in range(max(view.ploidy, 1)):
        separator = TAB if copy == 0 else _BAR if view.phase_start else _SLASH
        at = put_number(out, at, separator, called[copy] if view.known else MISSING, 0)
    quality = min(_rounded(-PHRED * math.log(max(1 - view.confidence, 1e-10))), TOP_GQ)
    at = put_number(out, at, COLON, quality if view.known else MISSING, 0)
    return put_number(out, at, COLON, view.depth, 0)


@helper
def _put_depths(depths: Array, out: Array, at: int) -> int:
    """AD, ADF and ADR."""
    for forward, reverse in ((1, 1), (1, 0), (0, 1)):
        for allele in range(len(depths)):
            reads = forward * depths[allele, 0] + reverse * depths[allele, 1]
            at = put_number(out, at, COMMA if allele else COLON, reads, 0)
    return at


@helper
def _put_likelihoods(view: Row, log_likelihoods: Array, out: Array, at: int) -> int:
    """PL and PS."""
    best = -math.inf
    for index in range(len(log_likelihoods)):
        best = max(best, log_likelihoods[index])
    for index in range(len(log_likelihoods)):
        phred = _rounded(min(PHRED * (best - log_likelihoods[index]), TOP_PL)) if view.known else 0
        at = put_number(out, at, COMMA if index else COLON, phred if view.ploidy else MISSING, 0)
    return put_number(out, at, COLON, view.phase_start or MISSING, 0)


@helper
def _put_posteriors(
    ploidy: int, posteriors: Array, dosages: Array, genotype: Array, out: Array, at: int
) -> int:
    """GP and DS."""
    total = 1e-300
    for index in range(len(posteriors)):
        total += posteriors[index]
    for allele in range(len(dosages)):
        dosages[allele] = 0.0
    first_genotype(genotype, ploidy)
    for index in range(len(posteriors)):
        thousandths = _rounded(1e3 * posteriors[index] / total) if ploidy else MISSING
        at = put_number(out, at, COMMA if index else COLON, thousandths, 3)
        for copy in range(ploidy):
            dosages[genotype[copy]] += posteriors[index] / total
        next_genotype(genotype, ploidy)
    for allele in range(1, max(len(dosages) * (ploidy > 0), 2)):
        thousandths = _rounded(1e3 * dosages[allele]) if ploidy and len(dosages) > 1 else MISSING
        at = put_number(out, at, COMMA if allele > 1 else COLON, thousandths, 3)
    return at


@kernel
def _write(
    sites: Sites, marginals: Marginals, names: Array, name_spans: Array, lines: Lines
) -> int:
    out, at, samples = lines.text, 0, marginals.views.shape[1]
    genotype, dosages = np.empty(MOST_PLOIDY, np.int64), np.empty(len(marginals.frequencies))
    for index in range(len(sites.rows)):
        site, views, called = sites.rows[index], marginals.views[index], marginals.called[index]
        at = put_text(out, at, names[name_spans[index, 0] : name_spans[index, 1]])
        at = put_number(out, at, TAB, (site.key & POSITION_MASK) + 1, 0)
        out[at] = TAB
        at = put_text(out, at + 1, sites.text[site.first_letter :][: site.letters])
        at = _put_verdict(site, views, out, at)
        frequencies = marginals.frequencies[marginals.first_allele[index] :][: site.alleles]
        at = put_text(out, _put_info(views, called, frequencies, out, at), _FORMAT)
        at = put_text(out, at, _COHORT_FORMAT) if samples > 1 else at
        for sample in range(samples):
            view, count = views[sample], genotype_count(site.alleles, views[sample].ploidy)
            alleles = table_start(marginals.first_allele, index, sample, samples)
            first = table_start(marginals.first_genotype, index, sample, samples)
            at = _put_genotype(view, called[sample], out, at)
            at = _put_depths(marginals.depths[alleles : alleles + site.alleles], out, at)
            at = _put_likelihoods(view, marginals.log_likelihoods[first : first + count], out, at)
            if samples > 1:
                posteriors = marginals.posteriors[first : first + count]
                at = _put_posteriors(
                    view.ploidy, posteriors, dosages[: site.alleles], genotype, out, at
                )
        out[at] = NEWLINE
        at = lines.ends[index] = at + 1
    return at
