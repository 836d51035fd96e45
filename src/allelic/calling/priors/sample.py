"""The prior of a sample that stands alone: its own rates of variation."""

import numpy as np

from allelic.calling.discovery.alleles import Alleles
from allelic.calling.discovery.haplotypes import Masks, masks_of
from allelic.calling.discovery.loci import alleles_of
from allelic.calling.genotypes import Hypotheses, Likelihoods, genotypes_of
from allelic.calling.model.variation import CLUSTERING, Variation, Variations, haplotype_rate
from allelic.calling.priors.posteriors import Posteriors, posteriors_under
from allelic.calling.priors.repeat_lengths import weigh_lengths
from allelic.genetics.genotypes import first_genotype, next_genotype
from allelic.genetics.ploidy_rules import MOST_PLOIDY
from allelic.jit.compiled import Array, helper, kernel


def each_alone(likelihoods: Likelihoods, variation: Variations) -> Posteriors:
    priors = np.zeros(likelihoods.of.size)
    _set_priors(likelihoods.of, variation, priors)
    return posteriors_under(priors, likelihoods)


@helper
def _prior(variation: Variation, alleles: Alleles, masks: Masks, genotype: Array) -> float:
    ploidy, chance, known, other_copies = len(genotype), 1.0, 0, 0
    is_homozygous = ploidy > 1 and genotype[0] == genotype[ploidy - 1]
    for copy in range(ploidy):
        if genotype[copy]:
            mask = masks[genotype[copy]]
            factor, priced = weigh_lengths(variation, alleles, mask, known, is_homozygous)
            chance *= factor * haplotype_rate(variation, alleles, mask & ~priced, known, CLUSTERING)
            known, other_copies = known | mask, other_copies + 1
    if not known or ploidy == 1:
        return chance
    if is_homozygous:
        return float(chance * variation.homozygous)
    # In a polyploid, k copies are k times rarer than one: the neutral spectrum (Fu 1995).
    harmonic = 0.0
    for copies in range(1, ploidy):
        harmonic += 1 / copies
    return float(chance * (1 - variation.homozygous) / harmonic / min(other_copies, ploidy - 1))


@kernel
def _set_priors(hypotheses: Hypotheses, variation: Variations, priors: Array) -> None:
    genotype = np.empty(MOST_PLOIDY + 1, np.int64)
    for number in range(len(hypotheses.loci)):
        alleles = alleles_of(hypotheses.alleles, hypotheses.loci[number])
        masks = masks_of(hypotheses.haplotypes, number)
        for sample in range(len(variation)):
            ploidy, total = hypotheses.ploidy[number, sample], 0.0
            if ploidy == 0:
                continue
            part = genotypes_of(hypotheses, number, sample)
            first_genotype(genotype, ploidy)
            for at in range(part.start, part.stop):
                priors[at] = _prior(variation[sample], alleles, masks, genotype[:ploidy])
                total += priors[at]
                next_genotype(genotype, ploidy)
            for at in range(part.start, part.stop):
                priors[at] /= total
