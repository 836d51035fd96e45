import numba
import numpy as np
import pytest

from allelic.genetics import genotypes as vg
from allelic.genetics.gene_counting import count_genes, new_workspace
from tests.sites import twin


@numba.njit
def _count_genes(likelihoods, ploidy, alleles, lowest, highest, frequencies, work):
    return count_genes(likelihoods, ploidy, alleles, lowest, highest, frequencies, work)


def estimate(likelihoods, ploidy, alleles, lowest=0.0, highest=0.0):
    frequencies, work = np.empty(alleles), new_workspace(*likelihoods.shape, alleles)
    return frequencies, *_count_genes(
        likelihoods, ploidy, alleles, lowest, highest, frequencies, work
    )


@numba.njit
def listing(frequencies, inbreeding, genotype, listed, indexes, priors):
    alleles, ploidy = len(frequencies), len(genotype)
    vg.genotype_priors(frequencies, alleles, ploidy, inbreeding, genotype, priors)
    vg.first_genotype(genotype, ploidy)
    for index in range(vg.genotype_count(alleles, ploidy)):
        indexes[index] = vg.genotype_index(genotype, ploidy)
        for copy in range(ploidy):
            listed[index, copy] = genotype[copy]
        vg.next_genotype(genotype, ploidy)


@pytest.mark.parametrize(("alleles", "ploidy"), [(1, 2), (3, 1), (3, 2), (4, 3), (24, 2), (3, 16)])
def test_genotypes_come_in_vcf_order_with_their_priors(alleles, ploidy):
    frequencies = np.random.default_rng(alleles).dirichlet(np.ones(alleles))
    expected = twin.genotypes(alleles, ploidy)
    listed, indexes = np.zeros_like(expected), np.zeros(len(expected), int)
    priors = np.zeros(len(expected))
    listing(frequencies, 0.3, np.zeros(ploidy, int), listed, indexes, priors)
    assert list(map(tuple, listed)) == expected
    assert list(indexes) == list(range(len(expected)))
    assert priors == pytest.approx([twin.prior(g, frequencies, 0.3) for g in expected])


@pytest.mark.parametrize("seed", range(24))
def test_it_reaches_the_maximum_at_any_ploidy(seed):
    rng = np.random.default_rng(seed)
    alleles, inbreeding = 2 + seed % 3, [0.0, 0.4][seed % 2]
    ploidy = rng.choice([[2], [0, 1, 2], [2, 4], [6]][seed // 6], 60)
    true = rng.dirichlet(np.linspace(3, 0.2, alleles))
    likelihoods = twin.sequence(rng, true, ploidy, depth=2, inbreeding=inbreeding)
    frequencies, fixed, reached = estimate(likelihoods, ploidy, alleles, inbreeding, inbreeding)
    expected, best = twin.maximise(likelihoods, ploidy, alleles, inbreeding)
    assert fixed == inbreeding
    assert frequencies == pytest.approx(expected, abs=1e-4)
    assert reached > best - 1e-6
    assert reached == pytest.approx(twin.log_likelihood(likelihoods, ploidy, frequencies, fixed))


@pytest.mark.parametrize("seed", range(12))
def test_free_inbreeding_equals_free_genotype_frequencies(seed):
    rng, ploidy = np.random.default_rng(seed), np.full(200, 2)
    rare = [0.01, 0.1, 0.4][seed % 3]
    likelihoods = twin.sequence(rng, [1 - rare, rare], ploidy, depth=2, inbreeding=seed % 2 * 0.8)
    shares = np.full(3, 1 / 3)
    for _ in range(3000):
        shares *= (likelihoods.T / (likelihoods @ shares)).mean(axis=1)
    frequencies, inbreeding, _ = estimate(likelihoods, ploidy, 2, -1.0, 1.0)
    assert frequencies[1] == pytest.approx(shares[1] / 2 + shares[2], abs=1e-5)
    assert 2 * frequencies.prod() * (1 - inbreeding) == pytest.approx(shares[1], abs=1e-5)


def test_one_clear_carrier_in_a_thousand_is_counted():
    likelihoods = np.array([[1e-30, 1, 1e-30]] + [[1, 1e-9, 1e-90]] * 999)
    assert estimate(likelihoods, np.full(1000, 2), 2)[0][1] == pytest.approx(1 / 2000)


def test_an_unsupported_allele_is_exactly_absent():
    frequencies, inbreeding, _ = estimate(
        np.array([[1, 0.9, 0.8]] * 50), np.full(50, 2), 2, 0.0, 1.0
    )
    assert (list(frequencies), inbreeding) == ([1, 0], 0)


def test_no_information_gives_even_frequencies():
    frequencies, *rest = estimate(np.ones((3, 3)), np.array([2, 0, 1]), 2)
    assert (list(frequencies), rest) == ([0.5, 0.5], [0, 0])
