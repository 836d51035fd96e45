"""The model of docs/model-caller.md, as plainly as NumPy can say it. It shares only constants."""

import itertools
import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from allelic.calling.model import artefacts
from allelic.calling.model.artefacts import EXPLANATIONS, SPECTRA, TRAITS
from allelic.reads.records import DELETE, INSERT
from allelic.reads.scan import SUBSTITUTE

OF_A_STRAND = np.array([each.filter == "Strand" for each in EXPLANATIONS])


class Cell(NamedTuple):
    haplotypes: list  # of sets of indexes into the alleles
    alleles: np.ndarray
    fragments: np.ndarray
    table: np.ndarray  # (fragments, haplotypes)
    kind: int
    ploidy: int
    excess_depth: float


def cell_of(inference, locus, sample):
    hypotheses, evidence, at = inference.likelihoods.of, inference.evidence, (locus, sample)
    row, (masks, first) = hypotheses.loci[locus], hypotheses.haplotypes
    haplotypes = [
        {bit for bit in range(row["alleles"]) if mask >> bit & 1}
        for mask in masks[first[locus] : first[locus + 1]]
    ]
    shape = evidence.sizes[at], len(haplotypes)
    return Cell(
        haplotypes,
        hypotheses.alleles[row["first_allele"] :][: row["alleles"]],
        evidence.fragments[evidence.first[at] :][: shape[0]],
        evidence.likelihoods[evidence.first_likelihood[at] :][: math.prod(shape)]
        .reshape(shape)
        .astype(float),
        row["kind"],
        hypotheses.ploidy[at],
        evidence.excess_depth[at],
    )


def genotypes(cell):
    unordered = itertools.combinations_with_replacement(range(len(cell.haplotypes)), cell.ploidy)
    return sorted(unordered, key=lambda genotype: genotype[::-1])


def fractions_of(cell, genotype):
    return np.bincount(genotype, minlength=len(cell.haplotypes)) / cell.ploidy


def share_of_size(size):
    by_size = np.arange(1, 501) ** -1.35
    return by_size[size - 1] / by_size.sum() / 2


def share_of_units(allele, units):
    size = max(allele["copies"] * int(allele["context"]) ** 0.6, 1)
    another = 0.65 / (1 + (17 / size) ** 4.5)
    return 0.9 * (1 - another) * another ** (units - 1) / 2 + 0.1 * share_of_size(units)


def repeat_rate(variation, allele):
    if allele["kind"] == SUBSTITUTE or allele["context"] == 0:
        return 0
    return variation["repeat_rate"][allele["context"] - 1, allele["copies"]]


def allele_rate(variation, allele):
    if allele["kind"] == SUBSTITUTE:
        return variation["snv_rate"][allele["context"]]
    if rate := repeat_rate(variation, allele):
        return rate * share_of_units(allele, allele["length"] // allele["context"])
    share = share_of_size(allele["length"])
    return variation["indel_rate"] * share * (0.25 if allele["novel"] else 1)


def complex_rate(variation, alleles):
    kinds, lengths = alleles["kind"], alleles["length"].astype(int)
    starts = alleles["position"] + (kinds != SUBSTITUTE)
    removed = (starts + lengths * (kinds != INSERT)).max() - starts[0]
    growth = lengths[kinds == INSERT].sum() - lengths[kinds == DELETE].sum()
    size = max(removed, removed + growth, 2)
    of_size = size**-2.0 / (math.pi**2 / 6 - 1) * (1 / (4 * (size - 1)) if growth else 1 / 2)
    of_bases = 16 / 9 * 0.25 ** min(removed, removed + growth) * (0.25 if growth > 0 else 1)
    return variation["complex_rate"] * of_size * of_bases


def haplotype_rate(variation, cell, haplotype, known, clustering):
    new = cell.alleles[sorted(haplotype - known)]
    boosts = [clustering if index or haplotype & known else 1 for index in range(len(new))]
    apart = math.prod(
        min(allele_rate(variation, allele) * boost, 0.3)
        for allele, boost in zip(new, boosts, strict=True)
    )
    return apart + (complex_rate(variation, new) if len(new) > 1 else 0)


def favouring(cell):
    """(fragments, haplotypes) whether a fragment fits that haplotype and no other."""
    fits = cell.table > 0.4
    return fits & (fits.sum(axis=1, keepdims=True) == 1)


def artefact_shares(cell, explanation):
    fragments, scale = cell.fragments, min(1, 2 / cell.ploidy)
    if explanation.reads == artefacts.ENDING_READS:
        at_end = fragments["to_end"] < 8
        return explanation.share * at_end * (1 - at_end.mean()) * min(1, 10 * scale)
    if explanation.reads in (artefacts.FORWARD_READS, artefacts.REVERSE_READS):
        on_strand = fragments["strands"] == (explanation.reads == artefacts.REVERSE_READS)
        hit = np.minimum(explanation.share + 0.6 * fragments["poor"], 0.95)
        return scale * np.where(on_strand, hit, 0.2 * fragments["poor"])
    return np.full(len(fragments), explanation.share * scale)


def trait_bins(cell, haplotype):
    own = favouring(cell)[:, haplotype]

    def above_others(values):
        return values[own].mean() - values[~own].mean() if not own.all() else 0

    values = (
        above_others(cell.fragments["mismatches"].astype(float)),
        above_others(cell.fragments["odd"]),
        (60.0 - cell.fragments["mapq"][own]).mean(),
        cell.excess_depth,
    )
    return [sum(v >= e for e in t.edges) for v, t in zip(values, TRAITS.values(), strict=True)]


def artefact_chance(library, cell, fractions, intruder, known, number):
    explanation, support = EXPLANATIONS[number], favouring(cell).sum(axis=0)
    rate, is_paralog = library["artefact_rate"][cell.kind, number], False
    if explanation.reads == artefacts.PARALOGOUS_READS:
        ratios = [
            trait.of_paralogs[level] / library["traits"][cell.kind, index, level]
            for (index, trait), level in zip(
                TRAITS.items(), trait_bins(cell, intruder), strict=True
            )
        ]
        ratio = min(math.prod(ratios[:3]), math.prod(ratios[:3]) ** 0.75)
        ratio *= ratios[3] ** (1 if explanation.share >= 0.5 else 0.5)
        mapq = cell.fragments["mapq"][favouring(cell)[:, intruder]].astype(float)
        ambiguity = math.exp(-((int(math.sqrt((mapq**2).mean())) / 9) ** 2))
        rate, is_paralog = rate * ratio + explanation.ambiguous * ambiguity, True
    own_strand = int(explanation.reads == artefacts.REVERSE_READS)
    outnumbers = cell.ploidy == 1 and support[intruder] > max(support[fractions > 0].sum(), 3)
    if (
        cell.ploidy > explanation.most_ploidy
        or (cell.fragments["strands"] != own_strand).sum() < explanation.least_other_strand
        or (outnumbers and (is_paralog or explanation.reads == artefacts.ANY_READS))
    ):
        return 0.0
    haplotype = cell.haplotypes[intruder]
    if haplotype <= known:
        own = set().union(*itertools.compress(cell.haplotypes, fractions))
        return min(rate * explanation.to_known * (1 if haplotype <= own else 40), 0.3)
    return min(rate * haplotype_rate(SPECTRA[int(is_paralog)], cell, haplotype, known, 40), 0.3)


def power(library, cell):
    return 1 / (1 + library["overdispersion"] * max(len(cell.fragments) - 10, 0))


def misreading(cell, fractions, intruder):
    """The share of the genomes nearest to a haplotype of SNVs, and whether it lacks an allele."""
    if cell.kind or len(cell.alleles) == 1:
        return 1, False
    spelled = [{cell.alleles["position"][bit]: bit for bit in each} for each in cell.haplotypes]
    theirs, own = spelled[intruder], np.flatnonzero(fractions)
    distances = np.array([len(dict(spelled[h].items() ^ theirs.items())) for h in own])
    nearest = own[distances == distances.min()]
    return fractions[nearest].sum(), bool(spelled[nearest[0]].keys() - theirs.keys())


def log_likelihood(library, cell, fractions):
    has_indel = [any(cell.alleles["kind"][list(h)] != SUBSTITUTE) for h in cell.haplotypes]
    balance = np.r_[1, library["allele_balance"][np.where(has_indel[1:], cell.kind, 0)]]
    own = cell.table @ (balance * fractions) / (balance @ fractions)
    total, support = power(library, cell) * np.log(own).sum(), favouring(cell).sum(axis=0)
    known = set().union(*itertools.compress(cell.haplotypes, fractions))
    lacking = [h for h in np.argsort(-support, kind="stable") if not fractions[h] and support[h]]
    shares = np.array([artefact_shares(cell, explanation) for explanation in EXPLANATIONS])
    for intruder in (lacking[:1] + [h for h in lacking[1:] if support[h] > 1])[:8]:
        chances = np.array(
            [1]
            + [
                artefact_chance(library, cell, fractions, intruder, known, number)
                for number in range(1, len(EXPLANATIONS))
            ]
        )
        reach, reverts = misreading(cell, fractions, intruder)
        if reverts and cell.haplotypes[intruder] - known:
            chances[OF_A_STRAND] *= artefacts.TO_KNOWN[OF_A_STRAND]
        shown = np.where(OF_A_STRAND, reach, 1)[:, None] * cell.table[:, intruder]
        with np.errstate(divide="ignore"):
            logs = np.log(chances) + power(library, cell) * np.log1p(
                shares * (shown / own - 1)
            ).sum(1)
        total += np.logaddexp.reduce(logs)
        posterior = np.exp(logs - np.logaddexp.reduce(logs))
        own = own + posterior @ (shares * (shown - own))
        known = known | cell.haplotypes[intruder] if posterior[0] < 0.5 else known
    return total


def second_length(variation, allele, others):
    """The chance of a repeat's length, given another among ``others``; or None if there is none."""
    period, sign = int(allele["context"]), {INSERT: 1, DELETE: -1}
    steps = [
        abs(sign[allele["kind"]] * allele["length"] - sign[other["kind"]] * other["length"])
        for other in others
        if repeat_rate(variation, allele)
        and other["kind"] != SUBSTITUTE
        and (other["position"], other["context"]) == (allele["position"], period)
    ]
    if not steps:
        return None
    from_first = repeat_rate(variation, allele) * share_of_units(allele, max(steps[0] // period, 1))
    return 1.2 * (0.6 * from_first + 0.4 * allele_rate(variation, allele))


def own_priors(variation, cell):
    def prior(genotype):
        chance, known = 1.0, set()
        is_homozygous = cell.ploidy > 1 and len(set(genotype)) == 1
        for haplotype in (cell.haplotypes[number] for number in genotype if number):
            others, rest = cell.alleles[sorted(known - haplotype)], set(haplotype)
            for number in haplotype - known:
                rate = repeat_rate(variation, cell.alleles[number])
                if second := second_length(variation, cell.alleles[number], others):
                    chance, rest = chance * second, rest - {number}
                else:
                    chance *= (1 - rate / 2 * is_homozygous) / (1 - rate)
            chance *= haplotype_rate(variation, cell, rest, known, 12)
            known = known | haplotype
        if not known or cell.ploidy == 1:
            return chance
        if len(set(genotype)) == 1:
            return chance * variation["homozygous"]
        copies = min(np.count_nonzero(genotype), cell.ploidy - 1)
        spectrum = 1 / copies / sum(1 / k for k in range(1, cell.ploidy))
        return chance * (1 - variation["homozygous"]) * spectrum

    priors = np.array([prior(genotype) for genotype in genotypes(cell)])
    return priors / priors.sum()


def hardy_weinberg(cell, frequencies, inbreeding):
    def chance(genotype):
        ways = math.factorial(cell.ploidy) / math.prod(
            map(math.factorial, Counter(genotype).values())
        )
        by_descent = frequencies[genotype[0]] * (len(set(genotype)) == 1)
        return (1 - inbreeding) * ways * frequencies[
            list(genotype)
        ].prod() + inbreeding * by_descent

    return np.array([chance(genotype) for genotype in genotypes(cell)])


def gene_counting_step(cell, likelihoods, frequencies, inbreeding):
    """(samples, genotypes) posteriors, and (samples, haplotypes) expected copies."""
    posteriors = likelihoods * hardy_weinberg(cell, frequencies, inbreeding)
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    copies = np.array([fractions_of(cell, genotype) * cell.ploidy for genotype in genotypes(cell)])
    return posteriors, posteriors @ copies


def cohort_priors(variation, cell, likelihoods, informative, frequencies):
    """(samples, genotypes) each one's prior from the others, before any allowance for paralogs."""
    mean = {name: variation[name].mean(axis=0) for name in variation.dtype.names}
    posteriors, copies = gene_counting_step(cell, likelihoods, frequencies, mean["inbreeding"])
    lacks = np.array([fractions_of(cell, genotype) == 0 for genotype in genotypes(cell)])
    lacking_before = hardy_weinberg(cell, frequencies, mean["inbreeding"]) @ lacks
    with np.errstate(divide="ignore", invalid="ignore"):
        evidence = np.minimum(np.nan_to_num(np.log(lacking_before / (posteriors @ lacks))), 100)
    evidence, copies = evidence * informative[:, None], copies * informative[:, None]
    rates = np.array([haplotype_rate(mean, cell, each, set(), 12) for each in cell.haplotypes])
    odds = 2 * rates / np.sqrt(copies.sum(axis=0).clip(1))
    odds = odds * np.exp(np.minimum(evidence.sum(axis=0) - evidence, 60))
    exists = np.where(np.arange(len(rates)), odds / (1 + odds), 1)
    counts = (copies.sum(axis=0) - copies).clip(0) * exists + rates
    alike = 1 - (1 - variation["inbreeding"]) * (1 - 1 / (counts.sum(axis=1) + 1))
    return np.array(
        [hardy_weinberg(cell, c / c.sum(), f) for c, f in zip(counts, alike, strict=True)]
    )


def phase_gain(library, cell, pair, neighbour, neighbours_pair):
    """How much likelier a heterozygote's fragments are, given one other heterozygous locus."""
    one, other = neighbour.table[:, neighbours_pair].T + 0.004
    told = dict(zip(neighbour.fragments["fragment"], one / (one + other), strict=True))
    first = 0.004 + 0.992 * np.array([told.get(each, 0.5) for each in cell.fragments["fragment"]])
    one, other = cell.table[:, pair].T
    straight, crossed = first * one + (1 - first) * other, first * other + (1 - first) * one
    gain = np.mean([(each / ((one + other) / 2)).prod() for each in (straight, crossed)])
    return 0.995 * gain ** power(library, cell) + 0.005


def base_errors(alignments, reference, only_errors):
    """By quality, the bases and the errors of a file. ``only_errors`` is by contig and position."""
    bases, errors = np.zeros((2, 95))
    for read in alignments:
        sequence, qualities = reference[read.reference_name], read.query_qualities
        pairs = read.get_aligned_pairs(matches_only=True) if read.mapping_quality >= 20 else []
        for offset, position in pairs:
            bases[qualities[offset]] += 1
            if read.query_sequence[offset] != sequence[position]:
                errors[qualities[offset]] += only_errors.get((read.reference_id, position), 1)
    return bases, errors
