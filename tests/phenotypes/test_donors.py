import json
from itertools import count

import numpy as np
import pytest
from scipy.stats import binom, chi2

import allelic
from allelic import AllelicError
from allelic.phenotypes import compatible_donors
from allelic.phenotypes.donors import units_to_screen
from tests.phenotypes.naive import CLASSIC
from tests.phenotypes.test_forms import RH

KELL, DUFFY = {"K+": 90, "K-": 910}, {"Fy(a+)": 660, "Fy(a-)": 340}
ANTIGENS = "Antigen,Positive,Negative\nC,680,320\nc,800,200\nE,290,710\nK,90,910\nFya,660,340"


def test_the_interval_is_the_shadow_of_the_joint_region():
    (found,) = compatible_donors({"kell": KELL, "duffy": DUFFY}, avoid=["K", "Fya"], find=4)
    k, f = np.meshgrid(np.linspace(0.85, 0.96, 1500), np.linspace(0.27, 0.41, 1500))
    values = binom.logpmf(910, 1000, k) + binom.logpmf(340, 1000, f)
    products = (k * f)[values >= values.max() - chi2.ppf(0.95, 1) / 2]
    assert found.chance == pytest.approx(0.91 * 0.34)
    assert found.interval == pytest.approx((products.min(), products.max()), abs=1e-4)
    assert found.systems["Kell"].chance == pytest.approx(0.91)
    assert found.units_interval[0] < found.units == 23 < found.units_interval[1]


@pytest.mark.parametrize(("chance", "find"), [(0.5, 1), (0.058, 4), (0.002, 2), (1, 3), (0.9, 20)])
def test_units_are_the_fewest_that_suffice(chance, find):
    fewest = next(n for n in count(find) if binom.sf(find - 1, n, chance) >= 0.95)
    assert units_to_screen(chance, find, 0.95) == fewest


def test_linked_antigens_go_by_their_haplotypes():
    p = allelic.freq("rh", RH, full=False).frequencies
    (found,) = compatible_donors({"rhd": {"D+": 1, "D-": 9}, "rh": RH}, avoid=["D", "c", "E"])
    assert found.chance == pytest.approx(p["Cde"] ** 2)
    (found,) = compatible_donors({"rh": RH}, avoid=["c", "E"])
    assert found.chance == pytest.approx((p["CDe"] + p["Cde"]) ** 2)


def test_abo_and_an_x_linked_antigen():
    xg = {"male +": 600, "male -": 400, "female +": 840, "female -": 160}
    (found,) = compatible_donors({"abo": CLASSIC, "xg": xg}, avoid=["A", "B", "Xga"])
    assert found.chance == pytest.approx(0.5534254**2 * (0.4 + 0.16) / 2)


def test_nobody_seen_leaves_only_a_bound():
    (found,) = compatible_donors({"rhd": {"D+": 300, "D-": 0}}, avoid="D")
    assert (found.chance, found.units, found.units_interval[1]) == (0, None, None)
    assert found.interval == pytest.approx((0, 1 - 0.025 ** (1 / 300)), rel=1e-4)


def test_an_antigen_that_was_not_typed_has_no_chance():
    (found,) = compatible_donors({"rh": {"D+": 85, "D-": 16}}, avoid="E")
    assert (found.chance, found.units) == (None, None)
    assert found.interval == pytest.approx((0, 1), abs=1e-3)


def test_populations_are_matched_by_name():
    kell = {"north": KELL, "south": {"K+": 20, "K-": 980}}
    duffy = {"South": {"Fy(a+)": 100, "Fy(a-)": 900}, "North": DUFFY}
    found = compatible_donors({"kell": kell, "duffy": duffy}, avoid=["K", "Fya"])
    assert [each.chance for each in found] == pytest.approx([0.91 * 0.34, 0.98 * 0.9])


def test_the_command_shares_a_table_between_systems(command, write, tmp_path):
    table, path = write(ANTIGENS), tmp_path / "donors.json"
    words = ["rh", "kell,duffy", table, "--avoid", "c,K", "--avoid", "Fya", "--find", 2]
    code, out, _ = command(*words, "--json", path, "--report", tmp_path / "r.html")
    (record,) = json.loads(path.read_text())
    assert code == 0
    assert record["chance"] == pytest.approx(0.44**2 * 0.91 * 0.34)
    assert f"To find 2 with 95% confidence, screen {record['units']} units." in out
    assert "Fya" in (tmp_path / "r.html").read_text()


def test_a_list_of_donors_serves_several_systems(command, write):
    rows = ["+,+,-"] * 30 + ["-,+,-"] * 30 + ["+,-,+"] * 20 + ["-,-,-"] * 20
    table = write("\n".join(["Anti-D,Fya,K", *rows]))
    _, out, _ = command("rhd", "kell", "duffy", table, "--avoid", "D,K,Fya", "-o", "-")
    assert float(out.splitlines()[1].split("\t")[2]) == pytest.approx(0.5 * 0.8 * 0.4)


@pytest.mark.parametrize(
    ("system", "avoid", "cause"),
    [
        ("rh", ["c", "E"], "not inherited independently"),
        ("kell", ["Jka"], "'Jka' is not an antigen"),
        ("kell", ["K", "k"], "no phenotype of Kell lacks K and k"),
    ],
)
def test_what_the_data_cannot_answer_is_refused(system, avoid, cause, write):
    with pytest.raises(AllelicError, match=cause):
        compatible_donors({system: write(ANTIGENS)}, avoid=avoid)
