"""By default each class keeps its meaning, on the tables where the plain fit does not."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import allelic
from allelic.mixture import Histogram, Model
from allelic.mixture.bounded import Posterior
from allelic.mixture.classes import COORDINATES
from allelic.mixture.selection import Selection
from allelic.mixture.settings import PRIORS
from tests.mixture.tables import simulate

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_real_table_of_variants_alone(data):
    table = data / "counts/variants-only.tsv.gz"
    assert allelic.genotype(table).snvs >= 218
    forced = allelic.genotype(table, family="binomial")
    assert forced.snvs == 57
    assert "AA class" in forced.fit.reason


def test_real_table_without_variants(data):
    table = data / "counts/no-variants.tsv.gz"
    assert allelic.genotype(table).snvs <= 10
    assert allelic.genotype(table, family="binomial", epsilon=1e-6).snvs == 323


@pytest.mark.parametrize(
    ("depth", "pi", "rho", "family"),
    [
        pytest.param(40, (0.8, 0.15, 0.05), None, "binomial", id="diploid"),
        pytest.param(100_000, (0.8, 0.15, 0.05), None, "binomial", id="deep"),
        pytest.param(40, (0.9, 0, 0.1), 0.02, "beta-binomial", id="haploid"),
        pytest.param(5000, (0.95, 0.03, 0.02), 0.03, "beta-binomial", id="noisy amplicons"),
        pytest.param(5000, (1, 0, 0), 0.03, "beta-binomial", id="noise alone"),
        pytest.param(60, (0, 0.6, 0.4), 0.02, "beta-binomial", id="variants alone"),
    ],
)
def test_simulated_genotypes_are_recovered(depth, pi, rho, family):
    x, n, truth = simulate(3000, depth, pi, rho=rho)
    result = allelic.genotype(x, n)
    assert result.family == family
    assert np.sum(result.genotypes != truth) <= 3
    assert np.sum(result.is_snv != (truth != "AA")) <= 3


def test_leaving_out_clean_loci_does_not_change_the_calls():
    x, n, _ = simulate(300_000, 25, (0.997, 0.002, 0.001), (0.998, 0.5, 0.01), rho=0.015)
    whole, listed = allelic.genotype(x, n), allelic.genotype(x[x < n], n[x < n])
    assert listed.fit.fewest_non_ref == 1
    assert listed.pi[0] > 0.99 > np.mean(listed.genotypes == "AA")
    errors = [result.fit.model.pmf(25)[20:25, 0] for result in (listed, whole)]
    assert_allclose(*(some / some.sum() for some in errors), rtol=0.1)
    assert np.sum(listed.is_snv != whole.is_snv[x < n]) <= 3


@pytest.mark.parametrize("family", ["auto", "binomial", "beta-binomial"])
@pytest.mark.parametrize(
    ("x", "n", "genotype"),
    [
        *[(0, 0, "NA"), (40, 40, "AA"), (39, 40, "AA"), (20, 40, "AB"), (0, 40, "BB")],
        *[(99_000, 100_000, "AA"), (50_000, 100_000, "AB"), (300, 100_000, "BB")],
    ],
)
def test_one_row(x, n, genotype, family):
    result = allelic.genotype([x], [n], family=family)
    assert result.genotypes.tolist() == [genotype]
    assert result.is_snv.tolist() == [genotype in ("AB", "BB")]


def test_a_locus_without_variant_reads_is_no_snv_even_among_variants():
    x, n, _ = simulate(2000, 400, (0, 0.6, 0.4))
    result = allelic.genotype([0, 1, *x], [0, 1, *n])
    assert result.is_snv.tolist() == [False, False, *[True] * 2000]


def test_beta_binomial_matches_scipy():
    mu, rho = np.array([0.98, 0.5, 0.03]), np.array([0.01, 0.05, 0.2])
    size = 1 / rho - 1
    expected = stats.betabinom.pmf(np.arange(61)[:, None], 60, mu * size, (1 - mu) * size)
    assert_allclose(Model(np.ones(3) / 3, mu, rho).pmf(60), expected, 1e-9)


@pytest.mark.parametrize("cut", [0, 1, 3])
def test_derivatives_match_differences_of_the_log_posterior(cut):
    x, n, _ = simulate(500, 60, (0.8, 0.15, 0.05), rho=0.03)
    table = Selection(Histogram.of(x[n - x >= cut], n[n - x >= cut]))
    assert table.cut == cut
    surface, point = Posterior(table, PRIORS), np.linspace(-1, 1, COORDINATES)

    def slopes(of):
        nudges = 1e-3 * np.eye(COORDINATES)
        return [(of(surface.at(point + d)) - of(surface.at(point - d))) / 2e-3 for d in nudges]

    gradient, hessian = surface.slope_and_curvature(surface.at(point))
    assert_allclose(gradient, slopes(lambda near: near.log_posterior), 1e-4, 1e-3)
    assert_allclose(hessian, slopes(lambda near: surface.slope_and_curvature(near)[0]), 0.02, 0.02)


@settings(max_examples=40)
@given(
    st.lists(st.tuples(*[st.sampled_from([0, 1, 3, 30, 10**5, 10**7])] * 2), max_size=6),
    st.sampled_from(["auto", "beta-binomial"]),
    st.booleans(),
)
def test_any_counts_give_a_finite_fit_that_never_falls(pairs, family, flat):
    x, other = np.array(pairs, int).reshape(-1, 2).T
    priors = dict.fromkeys(["alpha", "beta", "delta"], (1, 1, 1)) if flat else {}
    result = allelic.genotype(x, x + other, family=family, **priors)
    assert result.fit.converged
    assert np.all(np.diff(result.log_posterior) > -1e-5)
    assert_allclose(result.posteriors.sum(axis=1), 1)
    assert result.mu[0] > result.mu[1] > result.mu[2] or flat
