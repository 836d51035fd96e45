from collections import Counter
from itertools import chain, product

import numpy as np
import pytest
from scipy.stats import chi2, contingency

import allelic
from allelic.phenotypes.haplotypes import growth, search, uncertainty
from tests.haplotypes import twin


def fit(people, **options):
    (found,) = allelic.haplotypes(
        {"gl": ["^".join(person) for person in people]}, **{"starts": 2, **options}
    )
    return found


def repeated(counts):
    return [text.split("^") for text, count in counts.items() for _ in range(count)]


@pytest.mark.parametrize("seed", range(8))
def test_it_reaches_the_twins_maximum(seed):
    alleles = [(3, 3), (2, 3, 2), (4,), (2, 2, 2, 2)][seed % 4]
    people, _ = twin.simulate(np.random.default_rng(seed), 60, alleles, vague=0.1 + seed / 25)
    found, everyone = (
        fit(people, starts=10, loci=list("ABCD"[: len(alleles)])),
        twin.ordered_pairs(people),
    )
    assert found.log_likelihood == pytest.approx(twin.log_likelihood(everyone, found.frequencies))
    assert found.log_likelihood > twin.log_likelihood(everyone, twin.maximise(everyone, 60)) - 1e-4
    after = twin.step(everyone, found.frequencies)
    assert found.frequencies == pytest.approx({h: after[h] for h in found.frequencies}, abs=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_phased_typings_reach_the_twins_maximum(seed):
    """Each person has one or two groups of phased loci, with ambiguous alleles and genotypes."""
    rng, texts, everyone = np.random.default_rng(seed), [], []

    def haplotype(genes):
        return [{f"{gene}*{n}" for n in rng.integers(1, 4, rng.integers(1, 3))} for gene in genes]

    for groups in rng.choice(["ABC D", "AB CD", "AC BD", "DCBA"], 40):
        blocks, ways = [], []
        for genes in groups.split():
            genotypes = [[haplotype(genes), haplotype(genes)] for _ in range(rng.integers(1, 6))]
            spelled = ([("~".join(map("/".join, map(sorted, h)))) for h in g] for g in genotypes)
            blocks.append("|".join(map("+".join, spelled)))
            pairs = {p for a, b in genotypes for p in product(product(*a), product(*b))}
            ways.append(pairs | {pair[::-1] for pair in pairs})
        texts.append(blocks)
        sides = (zip(*way, strict=True) for way in product(*ways))
        everyone.append([tuple("~".join(sorted(chain(*h))) for h in pair) for pair in sides])
    found = fit(texts, loci="A,B,C,D")
    assert found.log_likelihood == pytest.approx(twin.log_likelihood(everyone, found.frequencies))
    after = twin.step(everyone, found.frequencies)
    assert found.frequencies == pytest.approx({h: after[h] for h in found.frequencies}, abs=1e-4)
    assert all(
        (one, other) in everyone[int(person) - 1] for _, person, one, other, _ in found.pairs.rows()
    )


def test_two_snps_give_the_root_of_the_likelihood_equation():
    """The double heterozygotes are shared by the frequencies that they give."""
    counts = np.array([[91, 32, 5], [147, 78, 17], [85, 75, 7]])
    texts = [[f"{gene}*{a}+{gene}*{b}" for a, b in ("11", "12", "22")] for gene in "AB"]
    found = fit(
        repeated({f"{texts[0][i]}^{texts[1][j]}": n for (i, j), n in np.ndenumerate(counts)})
    )
    genes = 2 * counts.sum()
    p, q = counts.sum(1) @ [2, 1, 0] / genes, counts.sum(0) @ [2, 1, 0] / genes
    x = np.polynomial.Polynomial([0, 1])
    coupled, repulsed = x * (1 - p - q + x), (p - x) * (q - x)
    cubic = (genes * x - 2 * 91 - 32 - 147) * (coupled + repulsed) - 78 * coupled
    (root,) = (
        r.real for r in cubic.roots() if abs(r.imag) < 1e-9 and p + q - 1 < r.real < min(p, q)
    )
    assert found.frequencies["A*1~B*1"] == pytest.approx(root, abs=1e-6)
    (pair,), d = found.linkage, root - p * q
    r = abs(d) / np.sqrt(p * (1 - p) * q * (1 - q))
    assert (pair.wn, pair.first_given_second, pair.second_given_first) == pytest.approx(
        [r] * 3, abs=1e-5
    )
    assert pair.d_prime == pytest.approx(d / min(p * (1 - q), q * (1 - p)), abs=1e-5)
    doses = np.repeat(list(np.ndindex(3, 3)), counts.ravel(), axis=0)
    assert pair.chi_square == pytest.approx(counts.sum() * np.corrcoef(doses.T)[0, 1] ** 2)


def test_linkage_measures_follow_their_definitions():
    counts = np.array([[30, 2, 0, 5], [4, 20, 9, 0], [0, 1, 12, 17]])
    homozygotes = {
        f"A*{i + 1}+A*{i + 1}^B*{j + 1}+B*{j + 1}": n for (i, j), n in np.ndenumerate(counts)
    }
    (pair,), joint = fit(repeated(homozygotes)).linkage, counts / counts.sum()
    p, q = joint.sum(1, keepdims=True), joint.sum(0, keepdims=True)
    d = joint - p * q
    most = np.where(
        d > 0, np.minimum(p * (1 - q), (1 - p) * q), np.minimum(p * q, (1 - p) * (1 - q))
    )
    assert pair.d_prime == pytest.approx((p * q * abs(d) / most).sum())
    assert pair.wn == pytest.approx(contingency.association(counts))
    assert pair.first_given_second**2 == pytest.approx((d**2 / q).sum() / (1 - (p**2).sum()))
    assert pair.second_given_first**2 == pytest.approx((d**2 / p).sum() / (1 - (q**2).sum()))


@pytest.mark.parametrize("vague", [0, 0.4])
def test_standard_errors_are_those_of_the_likelihoods_curvature(vague):
    people, _ = twin.simulate(np.random.default_rng(1), 120, (2, 3), vague=vague, evenness=9)
    found, everyone = fit(people, loci="A,B"), twin.ordered_pairs(people)
    names, best = zip(*found.frequencies.items(), strict=True)

    def height(step):
        point = np.add(best, [-step.sum(), *step])
        return twin.log_likelihood(everyone, dict(zip(names, point, strict=True)))

    steps = 1e-4 * np.eye(len(names) - 1)
    curvature = [
        [height(a + b) + height(-a - b) - height(a - b) - height(b - a) for a in steps]
        for b in steps
    ]
    covariance = np.linalg.inv(np.array(curvature) / -4e-8)
    expected = np.sqrt([covariance.sum(), *np.diag(covariance)])
    assert list(found.standard_errors.values()) == pytest.approx(expected, rel=2e-3)


def test_standard_errors_of_many_haplotypes_are_near_the_exact_ones(monkeypatch):
    people, _ = twin.simulate(np.random.default_rng(1), 600, (5, 6, 7), vague=0.5)
    exact = fit(people).table["standard_error"]
    monkeypatch.setattr(uncertainty, "MOST_INVERTED", 2)
    ratios = (fit(people).table["standard_error"] / exact).drop_nulls().to_numpy()
    assert len(ratios) > 60
    assert np.quantile(ratios, [0.05, 0.5, 0.95]) == pytest.approx([0.92, 1, 1.08], abs=0.05)


def test_what_the_data_cannot_tell_apart_is_said_to_be_so():
    found = fit(repeated({"A*1+A*1^B*1+B*2": 9, "A*2+A*2": 5, "A*3/A*4+A*1^B*1+B*1": 3}))
    errors = found.standard_errors
    assert set(errors) == {"A*1~B*1", "A*1~B*2", "A*2~B*1", "A*2~B*2", "A*3/A*4~B*1"}
    assert {name for name in errors if errors[name] is None} == {"A*2~B*1", "A*2~B*2"}


def test_hardy_weinberg_is_the_textbook_test():
    found = fit(repeated({"M*1+M*1": 363, "M*1+M*2": 634, "M*2+M*2": 282})).hardy_weinberg["M"]
    p = (2 * 363 + 634) / 2558
    expected = 1279 * np.array([p**2, 2 * p * (1 - p), (1 - p) ** 2])
    statistic = ((expected - [363, 634, 282]) ** 2 / expected).sum()
    assert (found.chi_square, found.df, found.p) == pytest.approx(
        (statistic, 1, chi2.sf(statistic, 1))
    )
    assert (found.heterozygosity, found.expected_heterozygosity) == pytest.approx(
        (634 / 1279, 2 * p * (1 - p))
    )


@pytest.mark.parametrize(("inbreeding", "low", "high"), [(0, 0.01, 0.1), (0.2, 0.9, 1)])
def test_the_tests_keep_their_level_with_many_rare_alleles(inbreeding, low, high):
    rng, weights = np.random.default_rng(2), 1 / np.arange(2, 42) ** 1.3
    drawn = rng.choice(40, (12, 2, 1500), p=weights / weights.sum()) + 1
    drawn[:, 1] = np.where(rng.random((12, 1500)) < inbreeding, drawn[:, 0], drawn[:, 1])
    found = []
    for loci in np.split(drawn, 4):
        columns = {f"{gene}_{c + 1}": loci[at, c] for at, gene in enumerate("ABC") for c in (0, 1)}
        found += allelic.haplotypes(columns | {"pop": np.arange(1500) // 250}, by="pop", starts=1)
    loci = [locus for one in found for locus in one.hardy_weinberg.values()]
    assert low < np.mean([locus.p < 0.05 for locus in loci]) + inbreeding  # it has less power
    assert np.mean([locus.p < 0.05 for locus in loci]) <= high
    assert low < np.mean([locus.heterozygosity_p < 0.05 for locus in loci]) <= high
    assert 0.01 < np.mean([pair.p < 0.05 for one in found for pair in one.linkage]) < 0.12


@pytest.mark.parametrize("blur", ["group", "lone"])
def test_hardy_weinberg_keeps_its_level_when_typings_are_ambiguous(blur):
    rng, shape = np.random.default_rng(1), (150, 200)
    one, other = rng.choice(6, (2, *shape), p=[0.3, 0.2, 0.15, 0.15, 0.1, 0.1])
    names, groups = np.array(list("123456")), np.array(["1/2", "3/4", "5/6"]).repeat(2)
    if blur == "group":
        is_vague = rng.random(shape) < 0.6
        one, other = (np.where(is_vague, groups[copy], names[copy]) for copy in (one, other))
    else:  # either allele is reported, as if the other were lost
        one, other = names[one], np.where(rng.random(shape) < 0.2, "", names[other])
    table = {"A_1": one.ravel(), "A_2": other.ravel(), "pop": np.arange(shape[0]).repeat(shape[1])}
    loci = [found.hardy_weinberg["A"] for found in allelic.haplotypes(table, by="pop", starts=1)]
    for values in ([locus.p for locus in loci], [locus.heterozygosity_p for locus in loci]):
        assert np.mean(np.less(values, 0.25)) == pytest.approx(0.25, abs=0.1)


def test_dropping_unlikely_phases_costs_little_and_loses_nobody(monkeypatch):
    people, true = twin.simulate(np.random.default_rng(3), 500, (4,) * 5, vague=0.05, evenness=0.02)
    whole = fit(people, loci="A,B,C,D,E")
    for name, value in {"_FEWEST_PHASES": 0, "_PHASES_PER_PERSON": 3, "_PROPOSALS": 0}.items():
        monkeypatch.setattr(search, name, value)
    for members in (growth.MOST_MEMBERS, 2000):
        monkeypatch.setattr(growth, "MOST_MEMBERS", members)
        found = fit(people, loci="A,B,C,D,E")
        assert found.log_likelihood == pytest.approx(whole.log_likelihood, rel=0.01)
        assert found.pairs["id"].n_unique() == len(people)
        assert (Counter(found.frequencies) & Counter(true)).total() > 0.88
