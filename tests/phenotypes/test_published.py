"""Every table of ``published.json``, through a built-in system or a user's file."""

import json

import pytest

import allelic

MOTH = 'alleles = ["C", "I", "T"]\ndominance = ["C > I > T"]'
SYSTEMS = {
    "clarke1959_duodenal_ulcer": "abo",
    "bernstein_502": "abo",
    "fujita1978_japan": "abo",
    "peppered_moth": MOTH,
    "peppered_moth_partial": MOTH,
    "colour_blindness_x_linked": """alleles = ["B", "b"]
        x_linked = true
        phenotypes = { normal = ["B/*"], affected = ["b/b"] }""",
    "mn_bedouin": "mn",
    "mosquito_two_locus": 'linked = true\nloci = [{alleles = ["A", "a"]}, {alleles = ["B", "b"]}]',
    "mnss_1419": "mnss",
    "haptoglobin_inbreeding": "alleles = [1, 2, 3]",
    "rh_8297_five_sera": "rh",
    "null_allele_genepop": 'alleles = [1, 2, 3, 4]\nnull = "null"',
}


@pytest.fixture(scope="module")
def tables(data):
    published = json.loads((data / "phenotypes" / "published.json").read_text())
    return {table["id"]: table for table in published["tables"]}


def test_no_table_is_left_out(tables):
    assert tables.keys() == SYSTEMS.keys()


@pytest.mark.parametrize("name", SYSTEMS)
def test_published_table(name, tables, write):
    table, system = tables[name], SYSTEMS[name]
    system = write(system, "system.toml") if "=" in system else system
    estimate = allelic.freq(system, table["counts"], bootstrap=0)
    if recomputed := table["recomputed"]:
        assert estimate.frequencies == pytest.approx(recomputed["freq"], abs=1e-9)
        for allele, error in recomputed["se_observed"].items():
            assert estimate.standard_errors[allele] == (error and pytest.approx(error, rel=1e-5))
        assert estimate.log_likelihood == pytest.approx(recomputed["lnL_no_constant"], rel=1e-12)
    else:
        vgam, printed = table["vgam_1_1_7_expected_info"], table["published"]
        assert estimate.inbreeding.coefficient == pytest.approx(vgam["est"][2], abs=1e-8)
        assert estimate.inbreeding.standard_error == pytest.approx(
            printed["se_observed"][2], abs=5e-5
        )
        assert estimate.frequencies["1"] == pytest.approx(printed["p1"], abs=5e-4)
    for allele, value in (table["published"] or {}).get("freq", {}).items():
        assert estimate.frequencies[allele] == pytest.approx(
            value, abs=5e-3 if value == 0.73 else 3e-4
        )


def test_langes_em_trace(tables):
    table = tables["clarke1959_duodenal_ulcer"]
    estimate = allelic.freq(
        "abo", table["counts"], method="em", start={"A": 0.3, "B": 0.2}, trace=True
    )
    for point, row in zip(
        estimate.methods["em"].trace, table["published"]["em_trace"], strict=False
    ):
        assert list(point.frequencies.values()) == pytest.approx(row, abs=1e-4)


def test_taylor_and_prior(data):
    study = allelic.freq("abo", data / "phenotypes" / "taylor_prior_1938_abo_12.csv", full=False)
    assert [estimate.population for estimate in study] == [str(n) for n in range(1, 13)]
    assert (study[0].sample_size, study.homogeneity.df) == (422, 22)


def test_mourant(data):
    study = allelic.freq("mn", data / "phenotypes" / "mourant_mn_216.csv", full=False)
    assert (len(study), study.problems) == (216, [])
    assert study[0].frequencies["M"] == pytest.approx((1743 + 3222 / 2) / 5728)


@pytest.mark.parametrize("system", ["abo-rhd", "abo", "rhd"])
def test_countries_are_percentages_of_no_known_sample(system, data):
    with pytest.warns(UserWarning, match="rows left out: 2"):
        study = allelic.freq(
            system, data / "phenotypes" / "abo_rh_by_country_raw.csv", skip_bad_rows=True
        )
    assert len(study) == 124
    assert [row.name for row in study.survey.rejected] == ["Egypt[20]", "Mongolia[42]"]
    albania = study["Albania[2]"]
    assert albania.sample_size is None
    assert not any([*albania.standard_errors.values(), *albania.intervals.values()])
    if system != "abo":
        assert albania.frequencies["d"] == pytest.approx(0.15**0.5)
    if system != "rhd":
        counted = allelic.freq("abo", {"O": 401, "A": 367, "B": 171, "AB": 61}, full=False)
        assert albania.frequencies["B"] == pytest.approx(counted.frequencies["B"])
