"""``allelic genotype`` and ``allelic.genotype`` as users run them."""

import base64
import gzip
import json
import os
import re
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import allelic
from allelic import AllelicError
from allelic.cli import main
from allelic.files import table_batches
from allelic.mixture import samples
from tests.mixture.tables import EXAMPLE, HEADER, read_rows, simulate, table_text

COMMAND = [sys.executable, "-m", "allelic", "genotype"]
THREE = [(40, 0), (20, 21), (1, 39)]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*words):
    return main(["genotype", *map(str, words)])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("CHR;Position;REFCOUNT;nrefcount", "1;5;{0};{1}"),
        ("refCount depth", "{0} {2}"),
        ("altCount,DP", "{1},{2}"),
        ("@HD\tVN:1.5\n@RG\tID:a\tSM:b\nCONTIG\tPOSITION\tREF_COUNT\tALT_COUNT", "1\t5\t{0}\t{1}"),
        ("contig\trefCount\taltCount\ttotalCount\trawDepth", "1\t{0}\t{1}\t{2}\t999"),
        ("chr\tposition\tref\trefCount\tNref\tNrefCount", "1\t5\tC\t{0}\tX\t{1}"),
        ('"Chromosome","File1R","File1A","File2R","File2A"', "1,{0},{1},7,7"),
    ],
)
def test_layouts(tmp_path, header, row):
    lines = [header, *(row.format(x, other, x + other) for x, other in THREE)]
    (tmp_path / "in").write_text("\n".join(lines))
    result = allelic.genotype("in")
    assert result.genotypes.tolist() == ["AA", "AB", "BB"]
    assert sorted(result.histogram.depth) == [40, 40, 41]


def test_real_tables_of_other_tools(data):
    loci = [allelic.genotype(path).loci for path in sorted(data.glob("counts/other-tools/*"))]
    assert loci == [1000, 4, 11, 500]


def test_named_columns_win_over_known_ones(tmp_path):
    (tmp_path / "in").write_text("File1R,File1A,File2R,File2A,depth\n40,0,20,20,80\n")
    assert allelic.genotype("in", ref_column="File2R", alt_column="file2a").mu[1] == 0.5
    with pytest.raises(AllelicError, match="no column tumour"):
        allelic.genotype("in", ref_column="tumour", alt_column="File2A")
    with pytest.raises(AllelicError, match="give both `ref_column`"):
        allelic.genotype("in", ref_column="File2R")


@pytest.mark.parametrize("through_polars", [False, True])
@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ("-1\tG\t3\t2", "line 4, column refCount: -1 is negative"),
        ("9\tG\t0\t8", "line 4, column refCount: 9 is above the row's depth"),
        ("1\tG\t9\t8", "line 4, column NrefCount: 9 is above the row's depth"),
        ("1.5\tG\t1\t8", "line 4, column refCount: '1.5' is not a count"),
        ("NA\tG\t1\t8", "line 4, column refCount: 'NA' is not a number"),
        ("1\tG\t1", "line 4, column depth: is empty"),
        ("1\tG\t1\t2\t3", "line 4: 8 cells under 7 columns"),
        ("1\tG\t1\t2000000000", "line 4, column depth: 2000000000 is above the limit"),
    ],
)
def test_bad_counts_are_named_and_nothing_is_lost(
    tmp_path, capsys, monkeypatch, counts, message, through_polars
):
    if through_polars:
        monkeypatch.setattr(table_batches, "SMALL_BYTES", 0)
    (tmp_path / "in").write_text(f"# run 5\n{table_text([5], [5])}1\t20\tA\t{counts}\n")
    (tmp_path / "out").write_text("earlier")
    assert run("in", "-o", "out") == 1
    assert message in capsys.readouterr().err
    assert (tmp_path / "out").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--pi .5,.5,.5", "sum to 1"),
        ("--mu .9,.5", "three numbers"),
        ("--mu .01,.5,.99", "falls from AA to BB"),
        ("--alpha .5,1,1", "from 1 to"),
        ("--epsilon nan", "epsilon"),
        ("--threshold 90", "probability"),
        ("--model m.json --epsilon 1", "applied as it is"),
        ("-o calls.xlsx", ".csv"),
        (f"-o {EXAMPLE}", "also an input"),
        ("-o same --json same", "another output"),
        (f"--plots {EXAMPLE}", "not a writable folder"),
    ],
)
def test_bad_options(capsys, words, message):
    assert run(EXAMPLE, *words.split()) in (1, 2)
    assert message in capsys.readouterr().err


def test_options_reach_the_fit(tmp_path, capsys):
    words = "--pi .4,.3,.3 --mu .9,.6,.1 --alpha 9,4,2 --beta 2,4,9 --delta 3,3,3 --epsilon 1e-9"
    words += " --max-iterations 1 --family binomial --threshold 1 --trace -o out --json fit"
    assert run(EXAMPLE, *words.split()) == 0
    x, n = np.loadtxt(EXAMPLE, int, skiprows=1, usecols=(3, 6)).T
    gamma = allelic.mixture.responsibilities(x, n, (0.4, 0.3, 0.3), (0.9, 0.6, 0.1))
    fit = json.loads((tmp_path / "fit").read_text())
    assert_allclose(fit["pi"], (gamma.sum(axis=0) + 2) / (len(x) + 6))
    assert_allclose(fit["mu"], (x @ gamma + (8, 3, 1)) / (n @ gamma + (9, 6, 9)))
    assert fit["snvs"] == np.sum(gamma[:, 1] + gamma[:, 2] >= 1) < 20
    printed = capsys.readouterr().out
    assert "not converged" in printed
    assert printed.count(f"{fit['log_posterior'][0]:.3f}") == 2


def test_posteriors_are_added_and_an_earlier_status_is_kept(tmp_path):
    assert (
        run(EXAMPLE, "-o", "first.csv.gz") == run("first.csv.gz", "--posteriors", "-o", "out") == 0
    )
    rows, result = read_rows(tmp_path / "out"), allelic.genotype(EXAMPLE)
    assert all(row["input_mutationStatus"] == row["mutationStatus"] for row in rows)
    assert [row["genotype"] for row in rows] == result.genotypes.tolist()
    written = [[float(row[name]) for name in ("pAA", "pAB", "pBB")] for row in rows]
    assert_allclose(written, result.posteriors, 1e-8)


def test_paths_frames_and_arrays_agree(tmp_path):
    frame = pl.read_csv(EXAMPLE, separator="\t")
    expected = allelic.genotype(EXAMPLE, output="from-path")
    for source in (frame, frame.to_dict(as_series=False)):
        assert allelic.genotype(source, output="out").log_posterior == expected.log_posterior
        assert (tmp_path / "out").read_bytes() == (tmp_path / "from-path").read_bytes()
    arrays = allelic.genotype(frame["refCount"].to_numpy(), frame["depth"].to_numpy())
    assert arrays.is_snv.tolist() == expected.is_snv.tolist()
    assert allelic.genotype([40, 20], 40).is_snv.tolist() == [False, True]


@pytest.mark.parametrize(
    ("x", "message"),
    [([1, 6], "row 2, column refCount"), ([1, np.nan], "not a count"), ([1], "one length")],
)
def test_bad_arrays(x, message):
    with pytest.raises(AllelicError, match=message):
        allelic.genotype(x, [5, 5])


def test_a_huge_table_is_written_but_not_kept(monkeypatch):
    monkeypatch.setattr(samples, "MAX_KEPT_ROWS", 10)
    assert len(allelic.genotype(EXAMPLE).is_snv) == 200
    with pytest.raises(AllelicError, match="from the output"):
        _ = allelic.genotype(EXAMPLE, output="out").is_snv


def test_table_without_rows(tmp_path):
    (tmp_path / "in").write_text(HEADER)
    assert run("in", "-o", "out", "--json", "fit", "--report", "report") == 0
    assert (tmp_path / "out").read_text() == HEADER.replace("\n", "\tmutationStatus\n")


@pytest.mark.parametrize("family", ["binomial", "beta-binomial"])
def test_a_saved_model_gives_the_same_calls(family):
    fitted = allelic.genotype(EXAMPLE, family=family, save_model="model", json="fit")
    for path, last_step in [("model", 1e-12), ("fit", 0.02)]:
        applied = allelic.genotype(EXAMPLE, model=path, json="applied")
        assert (applied.family, applied.iterations) == (family, 0)
        assert_allclose(applied.posteriors, fitted.posteriors, atol=last_step)


def test_a_model_from_flawless_reads_allows_for_errors():
    allelic.genotype([40, 40, 20, 0], 40, save_model="model")
    assert allelic.genotype([39, 38, 20], 40, model="model").is_snv.tolist() == [False, False, True]


VERSION_1 = """{"format": "allelic-mixture", "version": 1, "family": "beta-binomial",
"pi": [0.9, 0.07, 0.03], "mu": [0.99, 0.5, 0.02], "rho": [0.01, 0.02, 0.03],
"hot_spots": 0.04}"""


def test_a_model_of_format_version_1_opens(tmp_path):
    (tmp_path / "model").write_text(VERSION_1, encoding="utf-8-sig")
    result = allelic.genotype([20], [40], model="model")
    expected = [[0.9, 0.07, 0.03], [0.99, 0.5, 0.02], [0.01, 0.02, 0.03]]
    assert_allclose([result.pi, result.mu, result.rho], expected)
    assert result.fit.model.hot_spots == 0.04


def test_a_model_of_format_version_1_calls_as_it_did_and_is_saved_whole(tmp_path):
    """Version 1 had hot spots at μ = 0.95 and ρ = 0.02, from a depth of 60."""
    (tmp_path / "old").write_text(VERSION_1)
    x, n = np.array([48, 49, 900]), np.array([59, 60, 1000])
    mu, size = np.array([0.99, 0.5, 0.02, 0.95]), 1 / np.array([0.01, 0.02, 0.03, 0.02]) - 1
    pmf = stats.betabinom.pmf(x[:, None], n[:, None], mu * size, (1 - mu) * size)
    pmf[1:, 0] = 0.96 * pmf[1:, 0] + 0.04 * pmf[1:, 3]
    joint = pmf[:, :3] * [0.9, 0.07, 0.03]
    for model, saved in [("old", "new"), ("new", None)]:
        result = allelic.genotype(x, n, model=model, save_model=saved)
        assert_allclose(result.posteriors, joint / joint.sum(axis=1, keepdims=True), 1e-8)


@pytest.mark.parametrize("name", ["mixture-model-1.json", "mixture-model-1-beta-binomial.json"])
def test_the_released_models_open_whole(data, tmp_path, name):
    path = data.parent / "released" / name
    allelic.genotype(EXAMPLE, model=path, json="fit")
    kept = json.loads(path.read_text()) | {"version": 2}
    written = json.loads((tmp_path / "fit").read_text())
    assert all(written[key] == pytest.approx(value) for key, value in kept.items())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"share": 1}, "shares in sum"),
        ({"mu": 1}, "mu"),
        ({"rho": 0}, "rho"),
        ({"genotype": "CC"}, "needs genotype"),
        ({"least_depth": None}, "needs genotype"),
    ],
)
def test_bad_subclasses(tmp_path, change, message):
    part = {"genotype": "AB", "share": 0.5, "mu": 0.9, "rho": 0.01, "least_depth": 0}
    content = json.loads(VERSION_1) | {"version": 2, "subclasses": [part | change]}
    (tmp_path / "model").write_text(json.dumps(content))
    with pytest.raises(AllelicError, match=message):
        allelic.genotype(EXAMPLE, model="model")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 3', "upgrade allelic"),
        ("allelic-mixture", "other", "not a model saved by"),
        ("}", "", "damaged"),
        ("0.04", "1", "hot_spots"),
        ("0.99", "NaN", "mu must lie"),
        ("0.9,", "0.5,", "sum to 1"),
        ("[0.01, 0.02, 0.03]", "3", "three numbers"),
        ("beta-binomial", "poisson", "family"),
        pytest.param("{", "[" * 100_000, "damaged", id="nested"),
        pytest.param("{", " " * (17 << 20), "limit", id="large"),
    ],
)
def test_bad_models(tmp_path, old, new, message):
    (tmp_path / "model").write_text(VERSION_1.replace(old, new))
    with pytest.raises(AllelicError, match=message):
        allelic.genotype(EXAMPLE, model="model")


def test_report_is_self_contained_and_keeps_names_as_text(tmp_path):
    table = tmp_path / "<script>$x^{$&.tsv"
    table.write_bytes(EXAMPLE.read_bytes())
    assert run(table, "-o", "out", "--report", "report", "--plots", "a/b", "--plot-depth", 77) == 0
    page = (tmp_path / "report").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;$x^{$&amp;.tsv" in page
    assert f"{allelic.genotype(EXAMPLE).mu[1]:.7f}" in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    shown = {base64.b64decode(s.removeprefix("data:image/svg+xml;base64,")) for s in sources}
    assert shown == {path.read_bytes() for path in tmp_path.glob("a/b/*.svg")}
    assert len(shown) == 3
    labels = ElementTree.parse(tmp_path / "a/b/pmf.svg").getroot().itertext()
    assert "Reference reads of 77" in labels


def test_gzip_through_a_pipe_gives_only_the_table_on_standard_output(tmp_path):
    done = subprocess.run(COMMAND, input=gzip.compress(EXAMPLE.read_bytes()), capture_output=True)
    allelic.genotype(EXAMPLE, output="out")
    assert done.stdout == (tmp_path / "out").read_bytes()
    assert b"loci are SNVs" in done.stderr


@pytest.fixture
def long_table(tmp_path):
    text = table_text(*simulate(20_000, 30, (0.8, 0.15, 0.05))[:2])
    (tmp_path / "in").write_text(text + text.removeprefix(HEADER) * 40)
    return "in"


def test_a_closed_pipe_is_silent(long_table):
    with subprocess.Popen([*COMMAND, long_table], stdout=-1, stderr=-1) as process:
        process.stdout.read(100_000)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_an_interrupt_leaves_no_files(tmp_path, long_table):
    with subprocess.Popen([*COMMAND, long_table, "-o", "out.gz", "--posteriors"]) as process:
        while process.poll() is None and not any(tmp_path.glob(".allelic-*/*")):
            time.sleep(0.002)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert [path.name for path in tmp_path.iterdir()] == [long_table]


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_a_full_disk_is_reported(capsys, long_table):
    assert run(long_table, "-o", "/dev/full") == 1
    assert "No space left" in capsys.readouterr().err


def test_help_and_small_tables_load_only_what_they_need():
    script = "import sys; from allelic.cli import *; {}; print(*sys.modules)"
    for call, unwanted in [
        ("parse(['genotype'])", {"numpy", "scipy"}),
        (f"main(['genotype', '{EXAMPLE}', '-o', 'out'])", {"polars", "matplotlib", "numba"}),
    ]:
        loaded = subprocess.check_output([sys.executable, "-c", script.format(call)], text=True)
        assert unwanted.isdisjoint(loaded.split())


def test_python_takes_classes_by_name_and_errors_name_keywords():
    counts = [40, 21, 0], [41, 40, 38]
    named = allelic.genotype(*counts, mu={"BB": 0.1, "AA": 0.9, "AB": 0.4}, max_iterations=1)
    assert (named.mu == allelic.genotype(*counts, mu=(0.9, 0.4, 0.1), max_iterations=1).mu).all()
    assert max(len(repr(part)) for part in (named, named.fit, named.histogram)) < 250
    for wrong in (0.5, {"AA": 1}):
        with pytest.raises(AllelicError, match="`pi` takes three numbers"):
            allelic.genotype(*counts, pi=wrong)
