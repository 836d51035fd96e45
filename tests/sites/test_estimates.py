import numpy as np
import polars as pl
import pytest
from scipy.stats import power_divergence

from allelic.errors import AllelicWarning
from allelic.sites.job import site_freq
from tests.sites import twin
from tests.sites.files import simulated, vcf_text, write


@pytest.fixture(params=["v", "b"], ids=["vcf", "bcf"])
def estimate(request, tmp_path):
    return lambda *records, **options: site_freq(
        write(tmp_path, vcf_text(*records), request.param), **options
    )


def calls(counts):
    return " ".join(genotype for genotype, count in counts.items() for _ in range(count))


@pytest.mark.parametrize("counts", [(50, 40, 10), (30, 65, 5), (95, 5, 0), (70, 5, 25)])
def test_called_genotypes_give_the_textbook_answers(estimate, counts):
    record = "C GT " + calls(dict(zip(["0/0", "1|0", "1/1"], counts, strict=True)))
    (row,) = estimate(record).to_dicts()
    q = (counts[1] + 2 * counts[2]) / 200
    expected = 100 * np.array([(1 - q) ** 2, 2 * q * (1 - q), q**2])
    inbreeding, p = 1 - counts[1] / expected[1], power_divergence(counts, expected, 1, lambda_=0)[1]
    variance = q * (1 - q) / 200 * (1 + max(inbreeding, 0) if p < 1e-4 else 1)
    assert (row["samples"], row["source"]) == (100, "GT")
    found = row["frequency"], row["inbreeding"], row["hwe_p"]
    assert found == pytest.approx((q, inbreeding, p), rel=1e-5)
    assert row["standard_error"] == pytest.approx(variance**0.5, rel=1e-2 if p < 1e-4 else 1e-5)


@pytest.mark.parametrize("ploidies", [[1], [2], [1, 2], [2, 4]])
@pytest.mark.parametrize("true", [[0.8, 0.2], [0.2, 0.5, 0.3]])
def test_likelihoods_give_the_maximum_and_its_curvature(estimate, ploidies, true):
    rng = np.random.default_rng(3)
    ploidy = rng.choice(ploidies, 80)
    record, likelihoods = simulated(rng, true, ploidy, depth=2)
    table = estimate(record)
    best, _ = twin.maximise(likelihoods, ploidy, len(true))
    assert table["frequency"].to_list() == pytest.approx(best[1:], abs=1e-5)

    def height(step):
        return twin.log_likelihood(likelihoods, ploidy, best + np.array([-step.sum(), *step]))

    steps = 1e-4 * np.eye(len(true) - 1)
    curvature = [
        [height(a + b) + height(-a - b) - height(a - b) - height(b - a) for a in steps]
        for b in steps
    ]
    errors = np.sqrt(np.diag(np.linalg.inv(np.array(curvature) / -4e-8)))
    assert table["standard_error"].to_list() == pytest.approx(errors, rel=1e-3)


@pytest.mark.parametrize("inbreeding", [0.0, 0.9])
def test_at_low_depth_estimates_are_unbiased_and_honest(tmp_path, inbreeding):
    rng, ploidy = np.random.default_rng(5), np.full(300, 2)
    options = {"depth": 2, "inbreeding": inbreeding}
    records = [simulated(rng, [0.85, 0.15], ploidy, **options)[0] for _ in range(300)]
    table = site_freq(write(tmp_path, vcf_text(*records)))
    assert table["frequency"].mean() == pytest.approx(0.15, abs=0.004)
    assert table["standard_error"].mean() == pytest.approx(table["frequency"].std(), rel=0.12)
    assert table["inbreeding"].mean() == pytest.approx(inbreeding, abs=0.03)
    assert (table["hwe_p"] < 0.05).mean() == pytest.approx(1 if inbreeding else 0.05, abs=0.035)


@pytest.mark.parametrize(
    ("record", "samples", "frequencies", "source"),
    [
        ("C GT 0/1 ./. . ./1 0", 3, [0.5], "GT"),
        ("C GT:DP:PL 0/0:9:. 0/0 0/1:9:900,0,900 ./.:0:0,0,0 0/0:0:0,0,0", 3, [1 / 6], "PL+GT"),
        ("C GT:GL:PL 0/0:0,-50,-90:900,900,0 0/0:-90,0,-9e1:.", 2, [0.75], "PL+GL"),
        ("C GL -inf,0,-inf 0,-90.5,-99", 2, [0.25], "GL"),
        ("C,G GT:PL 0/1:900,0,900,.,.,. 2/2:900,.,.,900,.,0", 2, [0.25, 0.5], "PL"),
        ("C,<*> GT:PL 0/1:90,0,90,90,90,99 1/1:900,90,0,900,90,900", 2, [0.75], "PL"),
        ("<NON_REF>,C PL 0,900,900,.,.,. 900,900,0,.,.,. 900,900,900,0,900,900", 3, [0.5], "PL"),
        ("C,<*>,G PL 900,900,0,.,.,.,.,.,.,. 0,900,900,900,900,900,.,.,.,.", 2, [0.5, 0], "PL"),
        ("C,<*> PL 900,.,.,0,.,900 900,900,900,0,900,900", 2, [0.5], "PL"),
        ("C,G,<*> PL 255,255,255,255,0,255,255,255,255,255", 1, [0.5, 0.5], "PL"),
        ("<*>,C GT 0/2 1/2", 2, [2 / 3], "GT"),
        ("C GT:AD:DP 0/0:0,0:0 0/0:0,0:0 1/1:0,9:9 1/1:0,9:9", 2, [1], "GT"),
        ("C GT:AD:GQ 0/0:0,0:. 0/0:5,0:0 0/1:0,9:30 0/1:.:.", 2, [0.5], "GT"),
        ("C GT:AD:DP 0/0:0,0:30 1/1:0,9:9", 2, [0.5], "GT"),  # the first has another, split-off ALT
        ("C GT:DS:GP 0/0:0.45:0.55,0.45,0 0/0:0.45:0.55,0.45,0", 2, [0.225], "GP"),
        ("C GP 0.82,0.16,0.02 0.82,0.16,0.02 0,0,0 0.333,0.333,0.333 .", 2, [0.1], "GP"),
        ("C GP 3,3,99 99,99,0 0.2,0.8", 3, [3.3 / 5], "GP"),  # as Phred, and a haploid
        ("C,G GP 0,0.5,0,0,0,0.5", 1, [0.25, 0.5], "GP"),
        ("C GT:DP:DS 0/0:0:0.4 1/1:0:1.7 1:0:0.9 0/1:3:.", 4, [4 / 7], "DS+GT"),
        ("C DS 0.5 2", 2, [0.625], "DS"),
        ("C GT:DS 1:2 0/0:0.4", 2, [1 / 3], "GT"),  # a haploid on the diploid scale
        ("C GP:PL 1,0,0:900,900,0", 1, [1], "PL"),
        ("C GT:PL 0/1:90,0,90,90,90,99 0/0:0,90,90,90,90,99", 2, [0.25], "GT"),  # PL left unsplit
        ("C GT:PL 1:900,90,0 0/0:0,90,900", 2, [1 / 3], "GT"),
        ("C GT 0/0/0/1 1/1/0/0/1/1", 2, [0.5], "GT"),
        (". GT:PL 0/0:0 0/0:0", 2, [0], "GT"),
        ("C GT ./. ./.", 0, [None], None),
        ("C DP 3 4", 0, [None], None),
    ],
)
def test_each_sample_gives_its_best_evidence(estimate, record, samples, frequencies, source):
    table = estimate(record)
    assert table["frequency"].to_list() == pytest.approx(frequencies, abs=1e-6)
    assert set(table.select("samples", "source").rows()) == {(samples, source)}


def test_haploids_and_unvaried_sites_have_no_inbreeding_or_test(estimate):
    table = estimate("C GT 0 1 1", "C GT 1/1 1/1 1/1")
    assert table.select("inbreeding", "hwe_p").rows() == [(None, None)] * 2


def test_an_excess_of_heterozygotes_shows_beside_a_rare_third_allele(estimate):
    row = estimate("C,G GT " + calls({"0/1": 99, "0/2": 1})).row(0, named=True)
    assert row["inbreeding"] == pytest.approx(1 - 1 / (1 - 0.5**2 - 0.495**2 - 0.005**2))
    assert row["hwe_p"] < 1e-20


def test_groups_are_estimated_apart(estimate):
    groups = {"s1": "north", "s2": "south", "s3": "north", "absent": "east"}
    with pytest.warns(AllelicWarning, match="'s4'"):
        table = estimate("C,G GT 0/1 2/2 1/1 0/0", "T GT 0/0 0/1 0/0 ./.", groups=groups)
    assert table.select("pos", "group", "alt", pl.col("frequency").round(6)).rows() == [
        *[
            (1, "north", "C", 0.75),
            (1, "north", "G", 0),
            (1, "south", "C", 0),
            (1, "south", "G", 1),
        ],
        *[(1, "ungrouped", "C", 0), (1, "ungrouped", "G", 0)],
        *[(2, "north", "T", 0), (2, "south", "T", 0.5), (2, "ungrouped", "T", None)],
    ]
