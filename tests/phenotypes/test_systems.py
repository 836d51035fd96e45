import pytest

import allelic
from allelic import AllelicError
from allelic.phenotypes import load_system
from tests.phenotypes.naive import CLARKE

# Every key of format 1. This text must load, with these meanings, in every later release.
FORMAT_1 = """
format = 1
name = "Every key"
linked = true
x_linked = true

[[loci]]
name = "first"
alleles = ["A", "B"]
null = "o"
dominance = ["A > B"]
aliases = { A = ["alpha"] }

[[loci]]
name = "second"
alleles = ["R", "r"]
phenotypes = { red = ["R/R"], pink = ["R/r"], white = ["r/r"] }
partial = { tinted = ["red", "pink"] }

[simpler]
x_linked = true
alleles = ["R", "r"]
phenotypes = { tinted = ["R/*"], white = ["r/r"] }
"""


def test_format_1_opens_whole(write):
    system = load_system(write(FORMAT_1, "system.toml"))
    assert system.alleles == ("AR", "Ar", "BR", "Br", "oR", "or")
    assert system.loci[0].shows == ((0, 0, 0), (0, 1, 1), (0, 1, 2))
    assert len(system.phenotypes) == 9 + 6
    estimate = allelic.freq(system, {"male alpha tinted": 3, "male o white": 1}, full=False)
    assert (estimate.frequencies["AR"], estimate.frequencies["or"]) == pytest.approx((0.75, 0.25))
    assert allelic.freq(system, {"f tinted": 3, "f white": 1}).frequencies["r"] == pytest.approx(
        0.5
    )


@pytest.mark.parametrize(
    "text",
    [
        'alleles = ["A", "B"]\nnull = "O"',
        '\ufeffAlleles = "A, B, O"\r\nDOMINANCE = "A>O, B>O"\r\n',
        'alleles = ["A", "B", "O"]\n[Phenotypes]\n'
        'A = "AA, AO"\nB = ["B / B", "O B"]\nAB = "AB"\nO = "OO"',
    ],
)
def test_abo_as_people_type_it(text, write):
    own = allelic.freq(write(text, "abo.txt"), CLARKE, full=False)
    assert own.frequencies == pytest.approx(allelic.freq("abo", CLARKE, full=False).frequencies)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "two alleles"),
        ("format = 2", "format 2"),
        ("alleles = [A, B]", "straight quotes"),
        ("alleles = [“A”, “B”]", "straight quotes"),
        ('alleles = ["A", "A"]', "twice"),
        ("alleles = [1.1, 1.10]", "in quotes"),
        ('alleles = "A, a"\ndominant = "A"', "'dominant' is not a key"),
        ('alleles = "A, a"\ndominance = "A > b"', "'b' is not an allele"),
        ('alleles = "A, a"\ndominance = ["A", "a"]', "series"),
        ('alleles = "A, a"\ndominance = "A > a > A"', "circle"),
        ('alleles = "A, a"\nx_linked = "maybe"', "true or false"),
        ('alleles = "A, a"\n[phenotypes]\nx = "A/A"\ny = "a/a"', "genotype A/a"),
        ('alleles = "A, a"\n[phenotypes]\nx = "A/*"\ny = "a/*"', "both x and y"),
        ('alleles = "A, a"\n[phenotypes]\nx = "A/*"\ny = "a/a"\nx_linked = true', "move x_linked"),
        ('alleles = "A, a"\naliases = { A = "z", a = "z" }', "two different"),
        ('[[loci]]\nalleles = "A, a"\n[[loci]]\nalleles = "B, b"', "linked = true"),
        ('[[loci]]\nalleles = "A, a"\nlinked = true', "move linked"),
        (f"alleles = {list(range(65))}", "limit of 64"),
        ("linked = true\n" + "[[loci]]\nalleles = [1, 2]\n" * 400, "limit of 64"),
        ("linked = false\n" + "[[loci]]\nalleles = [1, 2]\n" * 9, "5,000 genotypes"),
        ("#" * 2_000_000, "limited to"),
        ("alleles = " + "[" * 5000, "not a system"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_system_is_refused_with_its_cause(text, cause, write):
    with pytest.raises(AllelicError, match=cause):
        load_system(write(text, "system.toml"))


def test_a_users_aliases_may_pass_over_a_sign(write):
    system = write('alleles = "A"\nnull = "O"\naliases = { A = ["A+", "A-"] }', "own.toml")
    assert allelic.freq(system, {"A": 9, "A+": 7, "A-": 2, "O": 3}).sample_size == 12


def test_another_encoding_is_named(write):
    with pytest.raises(AllelicError, match="UTF-8"):
        load_system(write('alleles = "A, a"', "system.toml", "utf-16"))


def test_the_most_alleles(write):
    system = write(f"alleles = {list(range(64))}", "system.toml")
    counts = {f"{(7 * i + 1) % 64}/{i}": i + 1 for i in range(64)} | {"11": 5}
    estimate = allelic.freq(system, counts, full=False)
    copies = sum(
        n * (name if "/" in name else "11/11").split("/").count("11") for name, n in counts.items()
    )
    assert estimate.frequencies["11"] == pytest.approx(copies / 2 / sum(counts.values()))


def test_the_phenotypes_that_are_named_choose_the_model():
    three = {"Jk(a+b-)": 30, "Jk(a+b+)": 45, "Jk(a-b+)": 26}
    assert allelic.freq("kidd", three).frequencies == pytest.approx(
        {"Jka": 52.5 / 101, "Jkb": 48.5 / 101}
    )
    assert allelic.freq("kidd", three | {"Jk(a-b-)": 0}).frequencies.keys() == {"Jka", "Jkb", "Jk"}
    assert allelic.freq("mnss", {"MS": 3, "Ms": 1}).frequencies["Ms"] == pytest.approx(0.5)
    assert allelic.freq("mnss", {"MS": 3, "MSs": 0, "Ms": 1}).frequencies["Ms"] == pytest.approx(
        0.25
    )
