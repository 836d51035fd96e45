"""Variants at low fractions are called just where they stand clear of the table's noise."""

import json

import numpy as np
import polars as pl
import pytest

import allelic
from allelic.mixture import Histogram, Model
from allelic.mixture.report.text import summary

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
RANDOM = np.random.default_rng(1)


def counts(depth, fractions, fewest=0):
    """Reference counts and depths, of the loci with so many variant reads."""
    random = np.random.default_rng(2)
    depths = random.poisson(depth * random.lognormal(0, 0.2, len(fractions)))
    alt = random.binomial(depths, fractions)
    return (depths - alt)[alt >= fewest], depths[alt >= fewest]


@pytest.mark.parametrize(
    ("depth", "noise", "variants"),
    [
        pytest.param(2000, [0.001] * 3000, [0.05, 0.1, 0.2, 0.5, 1] * 20, id="subclones"),
        pytest.param(2000, [0.001] * 3000, [0.1], id="one alone"),
        pytest.param(20_000, [0.0005] * 2000, [0.01] * 5 + [0.25] * 100, id="far apart"),
        pytest.param(200, [0.002] * 20_000, [0.12, 0.3] * 50, id="shallow"),
        pytest.param(
            15_000, RANDOM.lognormal(-8.5, 1.2, 2000), [0.08, 0.9] * 25, id="uneven noise"
        ),
    ],
)
def test_variants_that_stand_clear_are_called(depth, noise, variants):
    result = allelic.genotype(*counts(depth, [*noise, *variants]))
    assert result.is_snv[len(noise) :].all()
    assert result.is_snv[: len(noise)].sum() <= 2
    assert result.doubts == []


@pytest.mark.parametrize(
    ("depth", "noise", "fewest"),
    [
        pytest.param(5000, RANDOM.lognormal(-5.3, 1, 3000), 0, id="long tail"),
        pytest.param(1000, [*[0.001] * 3000, *RANDOM.beta(1, 80, 1000)], 0, id="shoulder"),
        pytest.param(500, RANDOM.beta(3, 40, 3000), 0, id="7% errors"),
        pytest.param(30, [*[0.001] * 50_000, *[0.05] * 500], 0, id="shallow hot spots"),
        pytest.param(40, RANDOM.beta(0.3, 40, 50_000), 3, id="three reads or more"),
        pytest.param(40, RANDOM.beta(0.3, 40, 50_000), 5, id="five reads or more"),
    ],
)
def test_noise_alone_stays_quiet(depth, noise, fewest):
    assert allelic.genotype(*counts(depth, noise, fewest)).snvs <= 5


@pytest.mark.parametrize(
    ("depth", "fractions"),
    [(60, [0.15] * 300), (1000, RANDOM.beta(5, 95, 50)), (100, RANDOM.uniform(0.08, 0.5, 300))],
)
def test_a_list_of_mutations_is_called_and_the_assumption_is_stated(depth, fractions):
    result = allelic.genotype(*counts(depth, fractions, fewest=3))
    assert result.snvs >= 0.97 * result.loci
    assert "list of mutations" in " ".join(result.doubts)


def test_a_list_of_mutations_may_hold_a_few_that_no_read_shows():
    fractions = [0, 0, *np.random.default_rng(3).beta(40, 460, 200)]
    assert allelic.genotype(*counts(1000, fractions)).snvs >= 190


def test_a_tumour_without_its_clean_rows_gives_about_the_same_calls():
    x, n = counts(40, [0.03] * 750 + [0.22] * 200 + [0.74] * 50)
    kept = n - x >= 3
    whole, listed = allelic.genotype(x, n), allelic.genotype(x[kept], n[kept])
    assert np.sum(whole.is_snv[kept] != listed.is_snv) <= 0.1 * whole.snvs


def test_a_saved_model_keeps_its_minor_variants(tmp_path):
    x, n = counts(2000, [0.001] * 1000 + [0.05] * 20)
    allelic.genotype(x, n, save_model=(path := tmp_path / "model"))
    assert allelic.genotype([1900, 1997], 2000, model=path).is_snv.tolist() == [True, False]


BINOMIAL = Model(np.array([0.8, 0.15, 0.05]), np.array([0.99, 0.5, 0.01]))


@pytest.mark.parametrize(
    ("depth", "fractions", "options", "said"),
    [
        (500, [0.01] * 100 + [0.2] * 50, {"model": BINOMIAL}, "fit none of the genotypes"),
        (1000, [*[0.001] * 3000, *RANDOM.beta(1, 80, 1000)], {}, "runs into the noise"),
        (1000, [0.06] * 3000, {}, "If the table lists only mutations"),
        (25, [0.04] * 3000 + [0.18] * 500, {}, "do not stand clear"),
        (60, [0.5] * 100, {"family": "binomial", "mu": (0.6, 0.5, 0.1)}, "unsound"),
    ],
)
def test_doubts_reach_the_text_the_json_and_the_report(tmp_path, depth, fractions, options, said):
    paths = {name: tmp_path / name for name in ("json", "report")}
    result = allelic.genotype(*counts(depth, fractions), **paths, **options)
    assert said in " ".join(summary(result).split())
    assert said in " ".join(json.loads(paths["json"].read_text())["doubts"])
    assert said in paths["report"].read_text().partition("<h2>")[0]


def test_rounding_leaves_few_pairs_and_nearly_the_same_counts():
    x, n = counts(10_000, [0.001, 0.5, 0.999] * 10_000)
    rounded = Histogram.of(x, n).rounded()
    assert rounded.size == len(x) > 10 * len(rounded)
    for ours, theirs in [(rounded.depth, n), (rounded.depth - rounded.ref_count, n - x)]:
        assert np.allclose(np.sort(ours.repeat(rounded.loci)), np.sort(theirs), rtol=0.05, atol=0)


@pytest.mark.parametrize(
    ("name", "fewest", "most"),
    [
        ("deep_vaf10", 100, 100),
        ("tumour1000_alt3", 210, 236),
        ("maf_purity30_zero_calls", 275, 282),
    ],
)
def test_tables_whose_variants_were_taken_for_noise(data, name, fewest, most):
    assert fewest <= allelic.genotype(data.parent / f"faults/tables/{name}.tsv").snvs <= most


def test_variants_spiked_into_real_noise(data):
    table = pl.read_csv(data.parent / "faults/tables/spiked_amplicon-virus.tsv", separator="\t")
    called = table.filter(allelic.genotype(table).is_snv)["spiked"].to_list()
    assert (called.count(0.2), called.count(0.1) >= 10, called.count(0) <= 5) == (15, True, True)


def test_real_mixture_of_two_viruses(data):
    table = pl.read_csv(data / "counts/zika-mix-10.tsv.gz", separator="\t")
    called = table.filter(allelic.genotype(table).is_snv)
    assert called["true"].sum() == 56 >= len(called) - 10
