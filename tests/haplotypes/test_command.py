import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

import allelic
from allelic import AllelicError
from allelic.cli import main
from allelic.errors import AllelicWarning
from allelic.files import table_batches
from allelic.phenotypes.haplotypes import search

DONORS = Path(__file__).parents[2] / "examples" / "donors.csv"
BODY = """\
a,A*01:01,A*01:01,B*08:01,B*08:01
b,A*01:01,A*02:01,B*08:01,B*07:02
c,A*02:01,A*02:01,B*07:02,B*44:02
d,A*01:01/A*02:01,A*01:01,B*08:01,B*08:01
e,,,B*08:01,B*08:01
"""
CLEAN = "id,A_1,A_2,B_1,B_2\n" + BODY
GL = """\
A*01:01+A*01:01^B*08:01+B*08:01
B*08:01+B*07:02^A*01:01+A*02:01
A*02:01+A*02:01^B*07:02+B*44:02
A*01:01+A*01:01|A*02:01+A*01:01^B*08:01+B*08:01
B*08:01+B*08:01
"""
EXPECTED = {"A*01:01~B*08:01": 0.7, "A*02:01~B*07:02": 0.2, "A*02:01~B*44:02": 0.1}
FORMS = {
    "clean": CLEAN,
    "haplo.stats": "id,A.a1,A.a2,B.a1,B.a2\n" + BODY.replace(",,,", ",0,0,"),
    "pypop": CLEAN.replace(",,,", ",****,****,")
    .replace("A*", "")
    .replace("B*", "")
    .replace(",", "\t"),
    "repeated names": "id,A,A,B,B\n" + BODY,
    "pandas names": "id,A,A.1,B,B.1\n" + BODY.replace(",,,", ",NA,N/A,"),
    "words": "Donor,A allele 1,a Allele 2,B (1),B (2)\n" + BODY,
    "bare": "Our donors, 2020\n\nno,A1,A2,B1,B2\n" + BODY + ",,,,\n",
    "spellings": CLEAN.replace("d,A*01:01/A*02:01,A*01:01", "d,hla-a*01:01/02:01,1:01:00"),
    "joined": CLEAN.replace("\nc,", "\n,,,,\nid,A_1,A_2,B_1,B_2\nc,"),
    "gl": "GL String\n" + GL,
    "gl without header": GL,
    "gl by another name": "n,hla\n"
    + "".join(f"{n},hla#3.25.0#{t}\n" for n, t in enumerate(GL.split())),
    "gl by locus": "id,A,B\n"
    + "".join("{},{}+{},{}+{}\n".format(*row.split(",")) for row in BODY.split()),
}


@pytest.fixture
def fit(tmp_path):
    def fit(text, **options):
        (tmp_path / "in.csv").write_text(text)
        return allelic.haplotypes(tmp_path / "in.csv", starts=2, **options)

    return fit


@pytest.mark.parametrize("small", [table_batches.SMALL_BYTES, 0], ids=["rows", "polars"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_one(fit, form, small, monkeypatch):
    monkeypatch.setattr(table_batches, "SMALL_BYTES", small)
    study = fit(FORMS[form])
    assert study[0].frequencies == pytest.approx(EXPECTED, abs=1e-6)
    assert (study[0].people, study.remarks) == (5, [])


def test_a_workbook_says_which_sheet_was_read(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "in.xlsx") as book:
        book.add_worksheet("Notes").write_row(0, 0, ["Typed in 2020"])
        sheet = book.add_worksheet("Donors")
        for number, line in enumerate(CLEAN.split()):
            sheet.write_row(number, 0, line.split(","))
    with pytest.warns(AllelicWarning, match="only Donors is read"):
        assert allelic.haplotypes(path)[0].frequencies == pytest.approx(EXPECTED, abs=1e-6)


def test_a_frame_reads_as_its_file(fit):
    frame = pl.read_csv(CLEAN.encode())
    for data in (frame, frame.to_dict(as_series=False)):
        assert allelic.haplotypes(data, starts=2).pairs.equals(fit(CLEAN).pairs)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("s_1,s_2\n0,1\n0,0\n", {}, {"s*0": 0.75, "s*1": 0.25}),
        ("s_1,s_2\n2.0,1\n0,0\n2,2\n", {}, {"s*2": 0.75, "s*1": 0.25}),
        ("DRB1,DRB1\n04,04\n", {}, {"DRB1*04": 1}),
        ("A_1,A_2,PC1,PC2,PC3\n01:01,01:02,5,6,7\n", {"fields": 1}, {"A*01": 1}),
        ("A_1,A_2\n01:01,02:01/02\n02:02,02:02\n", {}, {"A*02:02": 0.75, "A*01:01": 0.25}),
        (
            "A_1,A_2\n1,\n1,\n2,-\n1,2\n",
            {"lone_allele": "homozygous"},
            {"A*1": 5 / 8, "A*2": 3 / 8},
        ),
        ("A_1,A_2\n1,\n1,\n2,-\n1,2\n", {"lone_allele": "untyped"}, None),
        (CLEAN, {"loci": "b"}, {"B*08:01": 0.7, "B*07:02": 0.2, "B*44:02": 0.1}),
    ],
)
def test_alleles_are_read_as_they_are_meant(fit, text, options, expected):
    found = fit(text, **options)[0].frequencies
    if expected is None:  # the likelihood is (1 - q²)² (1 - p²) 2pq
        p, q = found["A*1"], found["A*2"]
        assert 4 * q / (1 - q**2) - 2 * p / (1 - p**2) + 1 / p - 1 / q == pytest.approx(0, abs=1e-3)
    else:
        assert found == pytest.approx(expected, abs=1e-6)


def test_a_coarse_name_is_any_of_the_finer_ones(fit):
    with pytest.warns(AllelicWarning, match=r"A\*02 counts as any of A\*02:01/A\*02:05"):
        found = fit("A_1,A_2\n02:01,02:01\n02:01,02:05\n02,02:XX\n")[0]
    assert found.frequencies == pytest.approx({"A*02:01": 0.75, "A*02:05": 0.25})


@pytest.mark.parametrize(
    "text",
    [
        "A*1~B*2+A*2~B*1^C*1~D*1+C*1~D*2",
        "D*2~C*1+D*1~C*1^HLA-B*1~HLA-A*2+HLA-B*2~HLA-A*1",
        "A*1~B*2+A*2~B*1|A*2~B*1+A*1~B*2^C*1+C*1^D*1+D*2",
    ],
)
def test_phase_in_a_gl_string_outweighs_what_others_carry(fit, text):
    others = "A*1+A*1^B*1+B*1\nA*2+A*2^B*2+B*2\n" * 2
    found = fit(f"{others}{text}\n", loci="A,B")[0]
    assert found.frequencies == pytest.approx(
        {"A*1~B*1": 0.4, "A*2~B*2": 0.4, "A*1~B*2": 0.1, "A*2~B*1": 0.1}
    )
    assert found.pairs.filter(id="5").rows() == [
        ("all", "5", "A*1~B*2", "A*2~B*1", pytest.approx(1))
    ]


def test_populations_are_fitted_apart_and_nobody_vanishes(fit):
    rows = [
        "x,North,1,1,1,2,9",
        "y, north ,1,1,1,1,9",
        "z,South,2,3,,,9",
        "w,South,,,,,9",
        "v,,4,4,4,4,9",
    ]
    study = fit("\n".join(["id,place,A_1,A_2,B_1,B_2,age", *rows]), by="Place")
    assert study.table.select("population", "haplotype", "frequency").rows() == [
        *[("North", "A*1~B*1", 0.75), ("North", "A*1~B*2", 0.25)],
        *[("South", "A*2", 0.5), ("South", "A*3", 0.5), ("ungrouped", "A*4~B*4", 1)],
    ]
    assert study.remarks == [
        "Columns not used: age.",
        "Left out, with no locus typed: 1 of the people (w).",
        "Left out of South, as nobody is typed: B.",
    ]
    assert repr(study["South"]) == "<Haplotypes of South: 2 of A in 1 people>"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("id,age\n1,2\n", {}, "two columns for each locus"),
        ("id,A_1,A_2\n", {}, "has no people"),
        ("id,A_1,A_2\nx,,\n", {}, "nobody in .* is typed"),
        (CLEAN.replace("B_2", "B_two"), {}, "column B_1: .* no column has the other"),
        (
            CLEAN.replace("c,A*02:01", "c,B*02:01"),
            {},
            "line 4, column A_1: .* among the alleles of A",
        ),
        (CLEAN.replace("B*44:02", "B*44:AB"), {}, "line 4, column B_1: .* multiple allele code"),
        (CLEAN.replace("B*44:02", "44:02 44:03"), {}, "is not one allele"),
        (CLEAN.replace("B*44:02", "failed"), {}, "line 4, column B_1: .failed. is unlike"),
        (GL + "A*01+A*02+A*03\n", {}, "line 6.* more than two copies"),
        (GL + "A*01+A*02^A*03+A*03\n", {}, "line 6.* A is given twice"),
        (GL + "failed\n", {}, "line 6.* not one locus of a GL string"),
        ("A_1,A_2\n1,\n1,\n2,\n1,2\n", {}, "say with `lone_allele`"),
        (CLEAN, {"loci": "A,C"}, "no locus C for `loci`; it has A, B"),
        (CLEAN, {"by": "place"}, "no column place"),
        (CLEAN, {"fields": 0}, "`fields` must be"),
        (
            ",".join(f"rs{n}_1,rs{n}_2" for n in range(31)) + "\n1" + ",1" * 61,
            {},
            "limit of 30; .*`loci`",
        ),
        ("gl\n" + "|".join(["A*1+A*2"] * 201), {}, "line 2.* limit of 200 genotypes"),
        ("A_1,A_2\n1," + "/".join(map(str, range(1001))), {}, "limit of 1,000 alleles"),
    ],
    ids=range(18),
)
def test_refusals_name_the_cause_and_keep_the_old_output(fit, tmp_path, text, options, message):
    (output := tmp_path / "out.csv").write_text("old")
    with pytest.raises(AllelicError, match=message):
        fit(text, output=output, **options)
    assert output.read_text() == "old"


def test_too_much_ambiguity_is_refused_before_the_fit(fit, monkeypatch):
    monkeypatch.setattr(search, "MOST_PHASES", 5)
    monkeypatch.delattr(search, "_grow")
    with pytest.raises(AllelicError, match=r"with A, .* limit of 5 phases; use fewer `loci`"):
        fit(CLEAN)


def test_the_command_writes_everything_and_keeps_names_as_text(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text(CLEAN.replace("\nb,", "\n=1+1,").replace("B*44:02", "B*<b>$4$"))
    outputs = ["-o", "o.csv", "--pairs", "p.csv", "--json", "f.json", "--report", "r.html"]
    assert main(["freq", "haplotypes", "in.csv", *outputs]) == 0
    assert "A~B: 3 haplotypes in 5 people" in capsys.readouterr().out
    table, pairs = (
        list(csv.reader(Path(name).read_text().splitlines())) for name in ("o.csv", "p.csv")
    )
    assert table[0] == ["population", "haplotype", "frequency", "standard_error", "copies"]
    assert table[1][:3] == ["all", "A*01:01~B*08:01", "0.7"]
    assert pairs[2][:2] == ["all", "'=1+1"]
    assert set(pairs[2][2:4]) == {"A*01:01~B*08:01", "A*02:01~B*07:02"}
    (record,) = json.loads(Path("f.json").read_text())
    assert record["frequencies"]["A*01:01~B*08:01"] == pytest.approx(0.7)
    assert (
        record["linkage_disequilibrium"][0]["loci"] == list(record["hardy_weinberg"]) == ["A", "B"]
    )
    assert "B*&lt;b&gt;$4$" in Path("r.html").read_text()
    assert main(["freq", "haplotypes", "in.csv", "--starts", "0"]) == 2
    assert "--starts must" in capsys.readouterr().err


def test_results_do_not_depend_on_pythons_hashing():
    def run(seed):
        words = [sys.executable, "-m", "allelic", "freq", "haplotypes", DONORS, "--json", "-"]
        return subprocess.check_output(words, env=os.environ | {"PYTHONHASHSEED": seed})

    assert run("1") == run("2")
