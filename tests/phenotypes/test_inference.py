from math import log

import numpy as np
import pytest
from scipy.stats import binom, chi2, chi2_contingency, multinomial

import allelic
from allelic.phenotypes import load_system
from allelic.phenotypes.model import Model
from tests.phenotypes import naive
from tests.phenotypes.naive import CLARKE, CLASSIC, ZEROS


def fall(people):
    """Where Garwood's bound lies on a Poisson likelihood, fading to the usual fall at 50 people."""
    bound, usual = chi2.ppf(0.975, 2 * people + 2) / 2, chi2.ppf(0.95, 1) / 2
    exact = bound - people + (people and people * log(people / bound))
    return usual + (exact - usual) * max(1 - people / 50, 0)


def test_errors_expected_counts_and_test_match_r():
    estimate = allelic.freq("abo", CLASSIC)
    errors = [0.004174302596618747, 0.003926436036477641, 0.004974047497730817]
    assert list(estimate.standard_errors.values()) == pytest.approx(errors, rel=1e-9)
    expected = [phenotype.expected for phenotype in estimate.phenotypes.values()]
    assert expected == pytest.approx([1929.91410887, 1637.08241761, 595.32533853, 1837.67813498])
    test = estimate.hardy_weinberg
    assert (test.statistic, test.df, test.p_value) == pytest.approx(
        (0.37833317763, 1, 0.53849664410)
    )


@pytest.mark.parametrize(
    "counts", [CLARKE, ZEROS, {"A": 1, "O": 199}, {"O": 5}, {"AB": 3}, {"A": 9, "B": 6, "AB": 4}]
)
def test_intervals_are_the_shadows_of_the_confidence_region(counts):
    estimate, size = allelic.freq("abo", counts, bootstrap=0), sum(counts.values())
    a, b, ab, o = (counts.get(name, 0) for name in naive.ABO)
    shown = {"A": min(a + ab, b + ab + o), "B": min(b + ab, a + ab + o), "O": min(o, a + b + ab)}
    region = naive.abo_regions(counts)
    for allele, people in shown.items():
        values = region(fall(people))[allele]
        assert estimate.intervals[allele] == pytest.approx((values.min(), values.max()), abs=2.5e-3)
    for name, genotypes in naive.ABO.items():
        own = estimate.phenotypes[name]
        people = max(min(own.expected, size - own.expected), min(map(shown.get, name)))
        values = naive.frequency(genotypes, region(fall(people)))
        assert own.interval == pytest.approx((values.min(), values.max()), abs=2.5e-3)


@pytest.mark.parametrize("people", [30, 1000])
def test_intervals_cover_a_rare_allele(people):
    samples = {str(n): {"M": people - n, "MN": n} for n in range(26)}
    low, high = np.array(
        [each.intervals["N"] for each in allelic.freq("mn", samples, bootstrap=0)]
    ).T
    for truth in np.linspace(0.05, 10, 200) / (2 * people):
        chances = binom.pmf(np.arange(26), 2 * people, truth)
        assert chances[(low <= truth) & (truth <= high)].sum() >= 0.94


@pytest.mark.parametrize("people", [1, 100, 10**9])
@pytest.mark.parametrize("level", [0.95, 0.999])
def test_an_absent_allele_has_the_clopper_pearson_bound(people, level):
    estimate = allelic.freq("mn", {"M": people}, level=level)
    bound = -np.expm1(log((1 - level) / 2) / (2 * people))
    assert estimate.intervals["N"] == pytest.approx((0, bound), rel=1e-4, abs=0)
    assert estimate.standard_errors["N"] is None


def test_a_recessive_allele_can_hide_among_positives():
    estimate = allelic.freq("rhd", {"D+": 200})
    assert estimate.frequencies == {"D": 1, "d": 0}
    assert estimate.intervals["d"][1] == pytest.approx((1 - 0.025 ** (1 / 200)) ** 0.5, rel=1e-5)


def test_an_interval_spans_two_level_hills():
    level = allelic.freq("mnss", {"MNSs": 30, "MSs": 1}, bootstrap=0)
    assert level.intervals["MS"][0] < 0.001
    assert level.intervals["MS"][1] > 0.6


def test_genotype_probabilities():
    estimate = allelic.freq("abo", CLASSIC)
    a, _, o = estimate.frequencies.values()
    assert estimate.phenotypes["A"].genotypes == pytest.approx(
        {"A/A": a / (a + 2 * o), "A/O": 2 * o / (a + 2 * o)}
    )


@pytest.mark.parametrize(
    ("system", "df"),
    {
        "abo": 1,
        "a1a2bo": 2,
        "abo-rhd": 4,
        "mn": 1,
        "mnss": 5,
        "rh": 10,
        "kell": 1,
        "duffy": 1,
        "kidd": 1,
        "xg": 1,
        "rhd": 0,
    }.items(),
)
def test_each_built_in_system_recovers_its_frequencies(system, df):
    model = Model(load_system(system))
    p = model.normalised(np.arange(2.0, 2 + len(model.alleles))[:, None])
    counts = dict(zip(model.labels, 1e6 * model.frequencies(p)[:, 0], strict=True))
    estimate = allelic.freq(system, counts, full=False)
    assert list(estimate.frequencies.values()) == pytest.approx(p[:, 0], abs=1e-9)
    assert (estimate.hardy_weinberg.df if estimate.hardy_weinberg else 0) == df


def test_the_bootstrap_approaches_the_sum_over_all_samples():
    def g(counts):
        m = (counts[0] + counts[1] / 2) / 12
        chances = [m * m, 2 * m * (1 - m), (1 - m) ** 2]
        return chances, 2 * sum(
            n * log(n / 12 / f) for n, f in zip(counts, chances, strict=True) if n
        )

    chances, observed = g([7, 3, 2])
    samples = [(i, j, 12 - i - j) for i in range(13) for j in range(13 - i)]
    exact = sum(multinomial.pmf(s, 12, chances) for s in samples if g(s)[1] >= observed - 1e-9)
    exact /= 1 - chances[0] ** 12 - chances[2] ** 12  # a sample with one allele has no test
    tests = [
        allelic.freq("mn", {"M": 7, "MN": 3, "N": 2}, bootstrap=20_000, seed=seed).hardy_weinberg
        for seed in (1, 1, 2)
    ]
    assert tests[0] == tests[1] != tests[2]
    assert tests[0].p_value == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize("counts", [(119, 76, 13), (30, 60, 10), (90, 10, 0), (5, 0, 7), (0, 9, 0)])
def test_inbreeding_at_a_codominant_locus_is_the_heterozygote_deficit(counts):
    m = (counts[0] + counts[1] / 2) / sum(counts)
    estimate = allelic.freq("mn", dict(zip(naive.MN, counts, strict=True)), bootstrap=0)
    deficit = 1 - counts[1] / sum(counts) / (2 * m * (1 - m))
    assert estimate.inbreeding.coefficient == pytest.approx(deficit, abs=1e-6)
    assert (estimate.inbreeding.standard_error is None) == (0 in counts)


def test_males_let_an_x_linked_recessive_show_inbreeding():
    counts = {"male +": 600, "male -": 400, "female +": 792, "female -": 208}
    assert allelic.freq("xg", counts).inbreeding.coefficient == pytest.approx(0.2, abs=1e-6)


@pytest.mark.parametrize(("system", "counts"), [("abo", CLASSIC), ("rhd", {"D+": 85, "D-": 16})])
def test_inbreeding_is_declined_where_it_is_ill_posed(system, counts):
    estimate = allelic.freq(system, counts)
    assert estimate.inbreeding is None
    assert "These data cannot identify an inbreeding coefficient." in estimate.notes


def test_subgroups_that_were_never_typed_are_not_invented():
    subtyped, plain = allelic.freq("a1a2bo", CLARKE), allelic.freq("abo", CLARKE)
    assert subtyped.frequencies == pytest.approx(
        {"A1": None, "A2": None} | {a: plain.frequencies[a] for a in "BO"}
    )
    assert subtyped.standard_errors["B"] == pytest.approx(plain.standard_errors["B"])
    assert subtyped.intervals["A1"][0] == 0
    assert plain.intervals["A"][1] < subtyped.intervals["A1"][1] < plain.intervals["A"][1] + 0.02
    assert subtyped.phenotypes["A1"].frequency is None
    assert vars(subtyped.hardy_weinberg) == pytest.approx(vars(plain.hardy_weinberg))
    assert "These data cannot identify A1, A2: other values fit as well." in subtyped.notes


def test_phase_is_not_invented():
    assert set(allelic.freq("mnss", {"MNSs": 20}).frequencies.values()) == {None}


def test_partly_typed_people_add_to_the_test_without_adding_classes():
    counts = {"K+k-": 20, "K+k+": 60, "K-k+": 320, "K+": 120}
    estimate = allelic.freq("kell", counts)
    completed = allelic.freq("kell", {"K+k-": 20, "K+k+": 60, "K-k+": 320})
    assert estimate.frequencies["K"] > completed.frequencies["K"]
    k = estimate.frequencies["K"]
    free = 20 * log(50 / 520) + 60 * log(150 / 520) + 320 * log(320 / 520) + 120 * log(200 / 520)
    assert estimate.hardy_weinberg.statistic == pytest.approx(2 * (free - estimate.log_likelihood))
    assert estimate.hardy_weinberg.df == 1
    assert estimate.phenotypes["K+"].expected == pytest.approx(0.6 * 520 * (1 - (1 - k) ** 2))


def test_homogeneity_at_a_codominant_locus_is_the_g_test_of_allele_counts():
    rows = {"a": (119, 76, 13), "b": (50, 100, 50), "c": (90, 80, 20)}
    study = allelic.freq(
        "mn", {name: dict(zip(naive.MN, row, strict=True)) for name, row in rows.items()}
    )
    copies = [[2 * m + mn, 2 * n + mn] for m, mn, n in rows.values()]
    statistic, p_value, df, _ = chi2_contingency(copies, lambda_="log-likelihood")
    test = study.homogeneity
    assert (test.statistic, test.df, test.p_value) == pytest.approx((statistic, df, p_value))


def test_pairs_are_g_tests_with_holms_correction(command, write):
    rows = {"a": (119, 76, 13), "b": (50, 100, 50), "c": (90, 80, 20), "d": (118, 78, 12)}
    table = write(
        "\n".join(["site,M,MN,N", *(f"{n},{a},{b},{c}" for n, (a, b, c) in rows.items())])
    )
    pairs = allelic.freq("mn", table).pairs
    for pair in pairs:
        copies = [[2 * m + mn, 2 * n + mn] for m, mn, n in map(rows.get, (pair.first, pair.second))]
        expected = chi2_contingency(copies, correction=False, lambda_="log-likelihood")
        assert (pair.statistic, pair.p_value) == pytest.approx(expected[:2], abs=1e-9)
    ranked = sorted(pair.p_value for pair in pairs)
    for pair in pairs:
        steps = [p * (6 - rank) for rank, p in enumerate(ranked) if p <= pair.p_value]
        assert pair.adjusted_p_value == pytest.approx(min(max(steps), 1))
    assert "3 of 6 pairs differ" in command("mn", table)[1]
    assert len(command("mn", table, "--pairs", "-")[1].splitlines()) == 1 + 6


def test_a_pair_among_many_is_tested_as_it_is_alone():
    counts = np.random.default_rng(3).poisson([6, 9, 3, 8, 20, 5, 1, 7, 12], (4, 9)).tolist()
    crowd = {str(n): dict(zip(naive.mnss(), row, strict=True)) for n, row in enumerate(counts)}
    for pair in allelic.freq("mnss", crowd, full=False).pairs:
        two = {name: crowd[name] for name in (pair.first, pair.second)}
        alone = allelic.freq("mnss", two, full=False).homogeneity
        assert (pair.statistic, pair.df) == pytest.approx((alone.statistic, alone.df))


def test_homogeneity_is_bootstrapped_for_a_rare_allele():
    test = allelic.freq("mn", {"a": {"M": 40, "MN": 2}, "b": {"M": 42}}).homogeneity
    assert test.method == "bootstrap of 999"
    assert test.p_value > chi2.sf(test.statistic, 1)


def test_a_population_fits_the_same_alone_as_in_a_crowd():
    counts = np.random.default_rng(0).poisson([20, 2, 1, 20], (8000, 4))
    crowd = {
        str(row): dict(zip(naive.ABO, c, strict=True)) for row, c in enumerate(counts.tolist())
    }
    study = allelic.freq("abo", crowd)
    assert "`full`" in study.remarks[-1]
    for row in ("0", "7300", "7999"):
        alone = allelic.freq("abo", crowd[row], full=False)
        assert study[row].frequencies == pytest.approx(alone.frequencies, abs=1e-12)
        assert study[row].standard_errors == pytest.approx(alone.standard_errors, abs=1e-12)
