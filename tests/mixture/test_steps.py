"""The six steps and the plain fit, against published values and against SciPy."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import allelic
from allelic import mixture
from allelic.cli import main
from allelic.mixture import Histogram, Priors
from allelic.mixture.histogram import Total
from tests.mixture.tables import simulate

PI, MU = (0.8, 0.15, 0.05), (0.99, 0.5, 0.01)


@pytest.fixture(scope="module")
def expected(data):
    return json.loads((data / "counts/tumour-1000.expected.json").read_text())


@pytest.fixture(scope="module")
def tumour(data):
    return np.loadtxt(data / "counts/tumour-1000.tsv", int, skiprows=1, usecols=(3, 6)).T


def test_each_step_gives_the_published_values(tumour, expected):
    x, n = tumour
    assert_allclose(mixture.likelihoods(x, n, MU)[:5], expected["obs_lik_head"], 1e-9)
    assert_allclose(mixture.log_likelihood(x, n, PI, MU), expected["loglik_init"], 1e-12)
    assert_allclose(mixture.log_posterior(x, n, PI, MU), expected["logP_init"], 1e-12)
    gamma = mixture.responsibilities(x, n, PI, MU)
    assert_allclose(gamma[:3], expected["gamma_head_init"], 1e-9)
    assert_allclose(mixture.update_pi(gamma), expected["first_iteration"]["pi"], 1e-9)
    assert_allclose(mixture.update_mu(gamma, x, n), expected["first_iteration"]["mu"], 1e-9)


def test_default_command_gives_the_published_fit_and_calls(data, expected, tmp_path):
    calls, fit = tmp_path / "calls.tsv", tmp_path / "fit.json"
    table = data / "counts/tumour-1000.tsv"
    assert main(["genotype", str(table), "-o", str(calls), "--json", str(fit)]) == 0
    assert calls.read_bytes() == (data / "counts/tumour-1000.calls.tsv").read_bytes()
    found, published = json.loads(fit.read_text()), expected["converged_eps_0.01"]
    assert_allclose(found["log_posterior"], [r["logP"] for r in published["trace"]], 0, 1e-8)
    for name in ("pi", "mu"):
        assert_allclose(found[name], published[name], 0, 1e-10)
        traces = ([round[name] for round in fit["trace"]] for fit in (found, published))
        assert_allclose(*traces, 0, 1e-10)


def test_posteriors_are_those_of_the_last_e_step(tumour, expected):
    result, published = allelic.genotype(*tumour), expected["converged_eps_0.01"]
    assert_allclose(result.posteriors[:5], published["gamma_head_last_E_step"][:5], 1e-8)
    assert list(result.genotype_counts.values()) == published["map_counts_last_E_step"]
    assert_allclose(result.fit.model.pmf(40).T, expected["pmf_N40"], 1e-8)


def test_steps_match_scipy_under_other_priors():
    x, n, _ = simulate(50, 30, PI)
    priors = Priors(alpha=(20, 3, 2), beta=(2, 4, 30), delta=(3, 4, 5))
    joint = PI * stats.binom.pmf(x[:, None], n[:, None], MU)
    prior = stats.dirichlet.logpdf(PI, priors.delta)
    prior += stats.beta.logpdf(MU, priors.alpha, priors.beta).sum()
    posterior = mixture.log_posterior(x, n, PI, MU, priors=priors)
    assert_allclose(posterior, np.log(joint.sum(axis=1)).sum() + prior)
    assert_allclose(mixture.responsibilities(x, n, PI, MU), joint / joint.sum(axis=1)[:, None])


def test_steps_survive_underflow_and_certain_classes():
    x, n = [75_000, 40, 0], [100_000, 40, 40]
    assert not mixture.likelihoods(x, n, MU)[0].any()
    assert mixture.responsibilities(x, n, PI, (1, 0.5, 0)).argmax(axis=1).tolist() == [1, 0, 2]
    assert np.isfinite(mixture.log_posterior(x, n, PI, (1, 0.5, 0)))


@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from([0, 1, 7, 90_000])), max_size=30))
def test_histograms_count_each_pair_once_however_they_are_split(pairs):
    x, n = np.array([(ref, ref + alt) for ref, alt in pairs], int).reshape(-1, 2).T
    whole, index = Histogram.indexed(x, n)
    assert (whole.ref_count[index].tolist(), whole.depth[index].tolist()) == (list(x), list(n))
    assert len(whole) == len(set(pairs))
    stream = Total()
    for start in range(0, len(x), 4):
        stream.add(Histogram.of(x[start : start + 4], n[start : start + 4]))
    total = stream.histogram()
    assert total.loci.tolist() == whole.loci.tolist() == np.bincount(index).tolist()
