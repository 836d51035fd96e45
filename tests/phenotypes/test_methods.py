import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import allelic
from allelic.fitting.iterate import iterate
from allelic.phenotypes import Sample, load_system
from allelic.phenotypes.methods import solve
from allelic.phenotypes.model import Model
from tests.phenotypes import naive
from tests.phenotypes.naive import CLARKE, CLASSIC, ZEROS

MAXIMA = [
    (CLASSIC, [0.23899621632614013971, 0.20757836940058722010]),
    (CLARKE, [0.21359093908950375, 0.05014532886944853]),
    (ZEROS, [1 - 0.7**0.5, 0]),
]
GRID = np.array([(a, b, 100 - a - b) for a in range(1, 99) for b in range(1, 100 - a)]).T / 100


@pytest.fixture(scope="module")
def expected(data):
    return json.loads((data / "phenotypes" / "abo-6000.expected.json").read_text())


def trace(method, a, b):
    estimate = allelic.freq(
        "abo", CLASSIC, method=method, start={"A": a, "B": b}, trace=True, full=False
    )
    return estimate.methods[method].trace


def test_em_matches_r_round_by_round(expected):
    for point, row in zip(
        trace("em", 0.4, 0.4), expected["em_from_0.4_0.4"]["trace"], strict=False
    ):
        ours = [point.log_likelihood, point.frequencies["A"], point.frequencies["B"]]
        ours += [point.expected_genotypes[name] for name in ("A/A", "A/O", "B/B", "B/O")]
        assert ours == pytest.approx([row[key] for key in list(row)[1:]], rel=1e-12)


def test_newton_matches_r_round_by_round(expected):
    runs = [run for run in expected["newton"] if "error" not in run["result"]]
    assert len(runs) == 13
    for run in runs:
        points = trace("newton", *run["start"])[: run["rounds"]]
        for point, row in zip(points, run["trace"], strict=True):
            ours = [point.log_likelihood, point.frequencies["A"], point.frequencies["B"]]
            assert ours == pytest.approx([row["llk"], row["pA"], row["pB"]], rel=1e-10)
            assert list(point.score.values()) == pytest.approx(row["S"], rel=1e-9, abs=1e-7)


@pytest.mark.parametrize(("counts", "maximum"), MAXIMA)
@pytest.mark.parametrize(
    ("method", "every", "tolerance"),
    [("em", 1, 1e-9), ("newton", 1, 1e-9), ("nelder-mead", 485, 1e-6)],
)
def test_every_start_reaches_the_maximum(method, every, tolerance, counts, maximum):
    starts = GRID[:, ::every]
    repeated = np.tile(np.array([*counts.values()], float)[:, None], starts.shape[1])
    solution = solve(method, Model(load_system("abo")).likelihood(repeated), starts).solution
    assert solution.converged.all()
    assert np.abs(solution.x[:2].T - maximum).max() < tolerance


@pytest.mark.parametrize("start", [{"A": 0.5, "B": 0.5}, {"A": 0, "B": 0.3}, {"O": 1}])
def test_a_start_on_the_edge_works_too(start):
    runs = allelic.freq("abo", CLASSIC, method="all", start=start, full=False).methods
    assert [run.frequencies["A"] for run in runs.values()] == pytest.approx(
        [MAXIMA[0][1][0]] * 3, abs=1e-6
    )


def test_a_tolerance_stops_where_the_textbook_does(expected):
    em, newton = expected["em_from_0.4_0.4"], expected["newton"][0]
    runs = allelic.freq("abo", CLASSIC, start=(0.4, 0.4), tolerance=1e-6, trace=True).methods
    for run, theirs in ((runs["em"], em), (runs["newton"], newton)):
        assert run.iterations == len(run.trace) - 1 == len(theirs["trace"])
        assert list(run.frequencies.values())[:2] == pytest.approx([*theirs["result"].values()])
    exact = allelic.freq("abo", CLASSIC, start=(0.4, 0.4), full=False).methods["nelder-mead"]
    assert runs["nelder-mead"].evaluations < exact.evaluations / 3
    assert runs["nelder-mead"].log_likelihood == pytest.approx(exact.log_likelihood, rel=2e-6)


def test_likelihood_score_and_information_at_a_point():
    sample = Sample("abo", CLASSIC)
    assert sample.log_likelihood({"A": 0.1, "B": 0.5}) == pytest.approx(-10104.753906620783)
    assert sample.score({"A": 0.1, "B": 0.5}) == pytest.approx(
        [11403.589743589742, -10280.205128205127]
    )
    information = sample.information(dict(zip("AB", MAXIMA[0][1], strict=True)))
    assert information.ravel() == pytest.approx(
        [61121.97869, 16057.76345, 16057.76345, 69082.52569]
    )
    assert sample.log_likelihood({"A": 0.5, "B": 0.5}) == -np.inf


@pytest.mark.parametrize("name", ["rh", "abo-rhd", "xg", "a1a2bo"])
def test_derivatives_match_differences(name):
    model, generator = Model(load_system(name)), np.random.default_rng(0)
    likelihood = model.likelihood(generator.integers(1, 50, (len(model.classes), 1)) * 1.0)
    p = model.normalised(1 + generator.random(model.centre.shape))
    _, gradient, information = likelihood.derivatives(p)
    for allele, step in enumerate(1e-6 * np.eye(len(p))[:, :, None]):
        up, down = likelihood.derivatives(p + step), likelihood.derivatives(p - step)
        assert (up.value - down.value) / 2e-6 == pytest.approx(gradient[allele], rel=1e-6)
        assert (down.gradient - up.gradient) / 2e-6 == pytest.approx(
            information[allele], rel=1e-5, abs=1e-3
        )


@settings(max_examples=12)
@given(st.lists(st.sampled_from([0, 0, 0, 1, 2, 7, 40]), min_size=9, max_size=9).filter(any))
def test_the_default_finds_the_highest_maximum(numbers):
    counts = dict(zip(naive.mnss(), numbers, strict=True))
    best = naive.highest(naive.mnss(), counts, ["MS", "Ms", "NS", "Ns"], starts=6)
    assert allelic.freq("mnss", counts, full=False).log_likelihood == pytest.approx(best, abs=1e-5)


def test_a_method_on_a_lower_hill_is_overruled_and_named():
    counts = {"MNSs": 60, "MS": 2, "Ns": 2, "Ms": 1, "NS": 1}
    estimate = allelic.freq("mnss", counts, method="em", start={"Ms": 0.49, "NS": 0.49}, full=False)
    assert estimate.methods["em"].frequencies["Ms"] > 0.4
    assert estimate.frequencies["MS"] > 0.4
    assert any("stopped short" in note for note in estimate.notes)


def test_iterate_keeps_each_state_and_says_whether_it_converged():
    halved = iterate(lambda x: x / 2, 8.0, until=lambda before, after: before - after < 2)
    assert (halved.states, halved.iterations, halved.converged) == ((8, 4, 2, 1), 3, True)
    assert not iterate(abs, 1, until=lambda *_: False, max_iterations=2).converged
