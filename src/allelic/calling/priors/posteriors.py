"""Bayes' rule, with which every stage of the priors ends."""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.genotypes import Likelihoods, genotypes_of
from allelic.genetics.genotypes import first_genotype, next_genotype
from allelic.genetics.ploidy_rules import MOST_PLOIDY
from allelic.jit.compiled import Array, Row, kernel, row_type

Call = Row
CALL = row_type(
    best="i4",  # the likeliest genotype, in VCF order
    confidence="f4",  # its probability
    variant="f4",  # the probability of any genotype but the reference's
    homozygous="f4",  # the probability of a homozygous variant
)


class Posteriors(NamedTuple):
    priors: Array  # by genotype, up to a factor for each cell; a later stage may refine them
    probabilities: Array  # by genotype
    calls: Array  # (loci, samples) CALL rows


def posteriors_under(priors: Array, likelihoods: Likelihoods) -> Posteriors:
    calls = np.zeros(likelihoods.informative.shape, CALL)
    posteriors = Posteriors(priors, np.zeros(len(priors)), calls)
    _apply(likelihoods, posteriors)
    return posteriors


@kernel
def _apply(likelihoods: Likelihoods, out: Posteriors) -> None:
    genotype, probabilities = np.empty(MOST_PLOIDY, np.int64), out.probabilities
    for number in range(out.calls.shape[0]):
        for sample in range(out.calls.shape[1]):
            ploidy, call = likelihoods.of.ploidy[number, sample], out.calls[number, sample]
            if ploidy == 0:
                continue
            part = genotypes_of(likelihoods.of, number, sample)
            total, best, homozygous = 1e-300, part.start, 0.0
            first_genotype(genotype, ploidy)
            for at in range(part.start, part.stop):
                probabilities[at] = out.priors[at] * math.exp(likelihoods.logs[at])
                total += probabilities[at]
                best = at if probabilities[at] > probabilities[best] else best
                if 0 < genotype[0] == genotype[ploidy - 1]:
                    homozygous += probabilities[at]
                next_genotype(genotype, ploidy)
            for at in range(part.start, part.stop):
                probabilities[at] /= total
            call.best, call.confidence = best - part.start, probabilities[best]
            call.variant, call.homozygous = 1 - probabilities[part.start], homozygous / total
