"""Children, whose chromosomes are their parents' after one crossover, with new mutations."""

import numpy as np

from allelic.simulate.genome import Genome
from allelic.simulate.variation import Cohort, apart, random_snvs


def with_children(
    rng: np.random.Generator, genome: Genome, cohort: Cohort, children: int, mutation_rate: float
) -> Cohort:
    """The first samples become the children of the next two. The father's copy comes first."""
    positions = np.array([site.position for site in cohort.sites], np.int64)
    contigs, genotypes = genome.contig_of(positions), cohort.genotypes.copy()
    for child, parent in np.ndindex(children, 2):
        crossovers = rng.integers(genome.bounds[:-1], genome.bounds[1:])
        copies = rng.integers(2, size=len(crossovers))[contigs] ^ (positions > crossovers[contigs])
        genotypes[:, child, parent] = genotypes[np.arange(len(copies)), children + parent, copies]

    count = rng.poisson(mutation_rate * len(genome.bases) * children)
    new = np.zeros((count, *genotypes.shape[1:]), np.uint8)
    new[np.arange(count), rng.integers(children, size=count), rng.integers(2, size=count)] = 1
    mutated = rng.integers(len(genome.bases), size=count)
    sites = [*cohort.sites, *random_snvs(rng, genome.bases.tobytes(), mutated)]
    number = {site: index for index, site in enumerate(sites)}
    kept = [number[site] for site in apart(genome, sorted(number))]
    frequencies = np.r_[cohort.frequencies, np.zeros(count)]
    return Cohort([sites[at] for at in kept], frequencies[kept], np.r_[genotypes, new][kept])
