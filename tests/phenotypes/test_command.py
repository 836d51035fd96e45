import csv
import json
import re
import subprocess
import sys
from base64 import b64decode
from pathlib import Path

import pytest

import allelic

EXAMPLE = Path(__file__).parents[2] / "examples" / "populations.csv"
WORDS = ["abo", "A=1920", "B=1627", "AB=607", "O=1846"]
VCF = """##fileformat=VCFv4.2
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tx\ty
1\t5\t.\tA\tC\t.\t.\t.\tGT\t0/1\t0/0
"""


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    "words",
    [
        WORDS,
        ["ABO", "0=1,846", "a=1,920,", "b", "=", "1627", "ab=607"],
        ["abo", "A=1920,B=1627,AB=607,O=1846"],
    ],
)
def test_counts_on_the_command_line(words, command):
    code, out, err = command(*words)
    assert (code, err) == (0, "")
    assert re.search(r"A +0.2390 +0.00417 +0.2309 to 0.2472", out)
    assert "G = 0.378, 1 df, p = 0.538" in out


def test_methods_traces_and_a_point(command):
    _, out, _ = command(
        *WORDS, "--method", "all", "--start", "A=0.4,B=0.4", "--trace", "--at", "A=0.1,B=0.5"
    )
    assert len(re.findall(r"(?m)^(EM|Newton|Nelder-Mead) +0\.2389962", out)) == 3
    assert re.search(r"2 +-8066.995984 +0.290583333 .* 464.3529", out)
    assert re.search(r"2 +-8541.606285 +0.346828640 .* -7612.2337", out)
    assert "Log-likelihood: -10104.753907" in out


def test_one_population_loads_nothing_heavy():
    check = (
        f"import sys; from allelic.cli import main; main({['freq', *WORDS]}); print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", check], capture_output=True, text=True
    ).stdout.split()
    assert "numpy" in loaded
    assert not {"numba", "pysam", "scipy.stats", "scipy.optimize", "polars", "matplotlib"} & set(
        loaded
    )


def test_the_table_and_the_json_agree_with_the_library(command, tmp_path):
    assert command("abo", EXAMPLE, "-o", tmp_path / "f.csv", "--json", tmp_path / "f.json")[0] == 0
    records = json.loads((tmp_path / "f.json").read_text())
    study = allelic.freq("abo", EXAMPLE)
    for row, record, estimate in zip(rows(tmp_path / "f.csv"), records, study, strict=True):
        assert row["population"] == record["population"] == estimate.population
        assert float(row["freq_A"]) == record["frequencies"]["A"] == estimate.frequencies["A"]
        assert float(row["se_O"]) == record["standard_errors"]["O"] == estimate.standard_errors["O"]
        assert float(row["high_B"]) == record["intervals"]["B"][1]
        assert float(row["log_likelihood"]) == record["log_likelihood"]
    assert records[-1]["standard_errors"]["B"] is None


def test_names_stay_text_and_bad_rows_keep_their_place(command, write, tmp_path):
    table = write('name,A,B,AB,O,note\n=1+1,4,3,1,5,\nbad,x,3,1,5,\n"Côte, ""d""",2,0,2,7,@A1\n')
    code, _, err = command(
        "abo", table, "--skip-bad-rows", "-o", tmp_path / "f.csv", "--json", tmp_path / "f.json"
    )
    assert code == 0
    assert "line 3: under A, 'x' is not a number" in err
    first, bad, last = rows(tmp_path / "f.csv")
    assert [first["name"], last["name"], last["note (input)"]] == ["'=1+1", 'Côte, "d"', "'@A1"]
    assert (first["n"], bad["n"], bad["freq_A"]) == ("13", "", "")
    assert "not a number" in bad["note"]
    records = json.loads((tmp_path / "f.json").read_text())
    assert [record["frequencies"]["A"] is None for record in records] == [False, True, False]


@pytest.mark.parametrize(
    ("system", "text"),
    [
        ("abo", "name,A,B,AB,O\n<script>$x$,40,30,10,50\n_b,30,0,0,70\nc,<img>,0,0,0"),
        ("rhd", "name,D+,D-\n<script>,100%,0%"),
    ],
)
def test_the_report_keeps_names_as_text(system, text, command, write, tmp_path):
    assert command(system, write(text), "--skip-bad-rows", "--report", tmp_path / "r.html")[0] == 0
    page = (tmp_path / "r.html").read_text()
    figures = [b64decode(svg).decode() for svg in re.findall(r"base64,([^\"]+)", page)]
    assert len(figures) == (5 if system == "abo" else 3)
    assert "<script" not in page + "".join(figures)
    assert all(method in figures[-1] for method in ("EM", "Newton", "Nelder-Mead"))


def test_a_report_of_many_populations_names_them_and_no_folder(command, write, tmp_path):
    rows = [f"town {n},{40 + n},{30 - n // 2},10,50" for n in range(45)]
    table = write("\n".join(["name,A,B,AB,O", *rows, "bad,1,x,1,1"]))
    assert (
        command("abo", table, "--skip-bad-rows", "--bootstrap", 0, "--report", tmp_path / "r.html")[
            0
        ]
        == 0
    )
    page = (tmp_path / "r.html").read_text()
    spread = b64decode(re.findall(r"base64,([^\"]+)", page)[0]).decode()
    assert "town 0 (" in spread
    assert "of 990 pairs differ" in page
    assert "table.csv, line 47" in page
    assert str(tmp_path) not in page


def test_phenotypes_that_nobody_has_take_one_line(command):
    _, out, _ = command("rh", "R1R1=185", "R1r=349", "rr=151", "--bootstrap", 0)
    assert len(re.findall(r"(?m)^[Cc]{2}[Dd][Ee]{2} ", out)) == 3
    assert "Not seen, and under 0.5 expected: CCDEE" in out


def test_the_library_names_keywords_and_prints_briefly():
    with pytest.raises(allelic.AllelicError, match="`level` must"):
        allelic.freq("abo", EXAMPLE, level=95)
    with pytest.raises(TypeError, match="levle"):
        allelic.freq("abo", EXAMPLE, levle=0.9)
    assert repr(allelic.freq("mn", ("M", "MN"))) == "<Estimate of MN: M 0.7500, N 0.2500>"
    assert repr(allelic.freq("abo", EXAMPLE, full=False)) == "<Study of ABO in 4 populations>"


def test_a_variant_file_is_handed_on(command, write):
    code, out, _ = command(write(VCF, "cohort.txt"))
    (row,) = csv.DictReader(out.splitlines(), delimiter="\t")
    assert (code, float(row["frequency"])) == (0, pytest.approx(0.25))
    frame = allelic.freq(write(VCF, "cohort.vcf"), groups={"x": "one", "y": "two"})
    assert frame["frequency"].to_list() == pytest.approx([0.5, 0])


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        (["abo"], 1, "give counts"),
        (["A=1", "O=2"], 2, "name the system first"),
        ([EXAMPLE], 1, "name the system first"),
        (["lewis", "A=1"], 1, "built-in system"),
        (["abo", "A=1", "Q=2"], 1, "'Q' is not a phenotype"),
        (["abo", "A=1", "A=2"], 2, "twice"),
        (["abo", "A=1", "O=many"], 1, "not a number"),
        (["abo", "A=", "O=2"], 2, "cannot read"),
        (["abo", "A=0"], 1, "nobody"),
        (["abo", "1920", "1627"], 2, "pairs"),
        (["abo", "missing.csv"], 1, "No such file"),
        (["abo", EXAMPLE, "-o", EXAMPLE], 1, "also an input"),
        ([*WORDS, "--start", "A=0.6,B=0.6"], 2, "add up to 1.2"),
        ([*WORDS, "--at", "Z=0.1"], 2, "not an allele"),
        ([*WORDS, "--method", "bfgs"], 2, "--method"),
        ([*WORDS, "--level", "95"], 2, "0.95"),
        ([*WORDS, "--groups", "g.tsv"], 2, "--groups does not apply"),
        (["cohort.vcf.gz", "--report", "r.html"], 2, "--report does not apply"),
    ],
)
def test_mistakes_are_named(words, code, cause, command):
    status, out, err = command(*words)
    assert (status, out) == (code, "")
    assert cause in err
