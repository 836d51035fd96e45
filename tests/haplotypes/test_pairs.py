"""Each person's pairs of haplotypes are as often right as they say."""

import numpy as np
import polars as pl
import pytest

import allelic
from allelic.phenotypes.haplotypes import search
from tests.haplotypes import twin
from tests.haplotypes.test_model import fit


def skewed(rng, kinds, size):
    weights = (np.arange(kinds) + 2.0) ** -1.2
    return rng.choice(kinds, size, p=weights / weights.sum())


def unlinked(rng, count):
    return skewed(rng, 40, (count, 4))


def founded(rng, count):
    return unlinked(rng, 3000)[skewed(rng, 3000, count)]


def in_blocks(rng, count):
    """Two pairs of loci, each tightly linked, as B and C are."""
    return np.hstack([rng.integers(40, size=(80, 2))[skewed(rng, 80, count)] for _ in range(2)])


def judged(source, people, untyped, seed):
    """The listed pairs, and whether each is the true one."""
    rng = np.random.default_rng(seed)
    true = source(rng, 2 * people).reshape(people, 2, 4) + 1
    is_blank = rng.random((people, 1, 4)) < [0, 0, untyped, untyped]
    typed = np.where(is_blank, 0, np.sort(true, axis=1))
    columns = {f"{'ABCD'[at]}_{copy + 1}": typed[:, copy, at] for at, copy in np.ndindex(4, 2)}
    pairs = allelic.haplotypes({"id": np.arange(people)} | columns, starts=1).pairs
    names = [{"A*{}~B*{}~C*{}~D*{}".format(*each) for each in pair} for pair in true.tolist()]
    right = [names[int(row[1])] == set(row[2:4]) for row in pairs.rows()]
    return pairs.with_columns(right=pl.Series(right), best=pl.col("id").is_first_distinct())


def assert_calibrated(pairs, bias=0.02):
    banded = pairs.with_columns(band=np.digitize(pairs["probability"], [0.1, 0.5, 0.9]))
    for part in (pairs.filter("best"), *banded.partition_by("band")):
        stated = part["probability"].mean()
        allowed = bias + 3 * (stated * (1 - stated) / len(part)) ** 0.5
        assert part["right"].mean() == pytest.approx(stated, abs=allowed)


@pytest.mark.parametrize("source", [unlinked, founded, in_blocks])
@pytest.mark.parametrize(
    ("people", "untyped"), [(50, 0), (400, 0), (400, 0.2), (1500, 0.5), (3000, 0)]
)
def test_probabilities_are_calibrated(source, people, untyped):
    seeds = range(max(400 // people, 1))
    pairs = pl.concat(judged(source, people, untyped, seed) for seed in seeds)
    # Fifty people cannot show whether they share haplotypes by descent or by chance.
    assert_calibrated(pairs, bias=0.05 if people == 50 else 0.02)


def test_phases_that_were_dropped_keep_their_share(monkeypatch):
    for name, value in {"_FEWEST_PHASES": 0, "_PHASES_PER_PERSON": 3}.items():
        monkeypatch.setattr(search, name, value)
    assert_calibrated(judged(unlinked, 1000, 0, 1))


def test_with_common_haplotypes_they_are_the_twins_posteriors():
    people, _ = twin.simulate(np.random.default_rng(1), 1500, (2, 3), vague=0.3, evenness=3)
    found = fit(people, loci="A,B")
    for pairs, listed in zip(
        twin.ordered_pairs(people[:100]), found.pairs.partition_by("id"), strict=False
    ):
        expected = twin.posteriors(pairs, found.frequencies)[1]
        stated = {tuple(sorted(row[2:4])): row[4] for row in listed.rows()}
        assert dict.fromkeys(expected, 0) | stated == pytest.approx(expected, abs=0.04)
        assert listed["probability"].is_sorted(descending=True)


@pytest.mark.parametrize("rows", [1, 3])
def test_nobody_confirms_their_own_phase(rows):
    pairs = fit([["A*1+A*2", "B*1+B*2", "C*1+C*2"]] * rows).pairs
    assert pairs["probability"].to_list() == pytest.approx([0.25] * 4 * rows, abs=0.01)


def test_a_person_with_no_likely_pair_has_their_best():
    known = [[f"A*{n}+A*{n}", "B*1+B*1"] for n in [*[1, 2] * 4, *range(1, 93)]]
    (row,) = fit([*known, ["", "B*1+B*1"]]).pairs.filter(id="101").rows()
    assert set(row[2:4]) <= {"A*1~B*1", "A*2~B*1"}
    assert 0.002 < row[4] < 0.01  # the two together are 2 × 5%²
