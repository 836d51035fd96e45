"""A table's samples are fitted, called and written apart."""

import json

import numpy as np
import polars as pl
import pysam
import pytest
from numpy.testing import assert_allclose

import allelic
from allelic import AllelicError
from allelic.cli import main
from allelic.files import table_batches
from tests.mixture.tables import HEADER, read_rows, simulate

# A variant of the first is an error of the second.
SAMPLES = {
    "clean": simulate(300, 400, (0.8, 0.15, 0.05), (0.999, 0.93, 0.01))[:2],
    "noisy": simulate(300, 400, (0.8, 0.15, 0.05), (0.94, 0.5, 0.01), seed=2)[:2],
}


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def alone():
    return {name: allelic.genotype(*counts) for name, counts in SAMPLES.items()}


def stacked():
    parts = [
        pl.DataFrame({"position": np.arange(1, 301), "refCount": x, "depth": n, "sample": name})
        for name, (x, n) in SAMPLES.items()
    ]
    loci = {"chr": pl.lit("1"), "refBase": pl.lit("A"), "NRefBase": pl.lit("G")}
    return pl.concat(parts).sort("position", maintain_order=True).with_columns(**loci)


@pytest.mark.parametrize("source", ["rows", "blocks", "frame"])
def test_stacked_samples_are_called_as_if_alone(tmp_path, monkeypatch, alone, source):
    if source == "blocks":
        monkeypatch.setattr(table_batches, "SMALL_BYTES", 0)
        monkeypatch.setattr(table_batches, "BLOCK_BYTES", 2000)
    stacked().write_csv("in")
    table = stacked() if source == "frame" else "in"
    result = allelic.genotype(table, output="out", posteriors=True)
    allelic.genotype(table, output="out.bcf")
    rows = read_rows(tmp_path / "out")
    with pysam.VariantFile("out.bcf") as vcf:
        records = list(vcf)
    assert len({record.pos for record in records}) == len(records)
    assert result.snvs == sum(one.snvs for one in alone.values())
    for start, (name, expected) in enumerate(alone.items()):
        assert_allclose(result.samples[name].posteriors, expected.posteriors)
        assert_allclose(result.posteriors[start::2], expected.posteriors)
        assert [row["genotype"] for row in rows[start::2]] == expected.genotypes.tolist()
        called = [record.pos - 1 for record in records if 1 in record.samples[name]["GT"]]
        assert called == np.flatnonzero(expected.is_snv).tolist()
        assert all(r.samples[name]["DP"] == SAMPLES[name][1][r.pos - 1] for r in records)


def test_both_samples_of_facets_are_called(tmp_path, alone, capsys):
    columns = {"Chromosome": "1", "Position": np.arange(1, 301), "Ref": "A", "Alt": "G"}
    for number, (x, n) in enumerate(SAMPLES.values(), 1):
        columns |= {f"File{number}R": x, f"File{number}A": n - x}
    pl.DataFrame(columns).write_csv("in")
    assert main(["genotype", "in", "-o", "out", "--report", "report", "--plots", "plots"]) == 0
    rows = read_rows(tmp_path / "out")
    for column, one in zip(["mutationStatus", "mutationStatus_File2"], alone.values(), strict=True):
        assert [row[column] == "SNV" for row in rows] == one.is_snv.tolist()
    assert f"File2: {alone['noisy'].snvs} of 300" in capsys.readouterr().out
    assert "Sample File2" in (tmp_path / "report").read_text()
    assert (tmp_path / "plots/pmf-2.svg").exists()
    for sample, names in [(None, ["File1", "File2"]), ("File2", ["File2"]), ("x", ["x"])]:
        allelic.genotype("in", output="out.vcf", sample=sample)
        with pysam.VariantFile("out.vcf") as vcf:
            assert list(vcf.header.samples) == names


def test_a_saved_model_holds_each_samples(tmp_path):
    fitted = allelic.genotype(stacked(), save_model="model", json="fit")
    assert_allclose(allelic.genotype(stacked(), model="model").posteriors, fitted.posteriors)
    details = json.loads((tmp_path / "fit").read_text())["samples"]
    assert details["noisy"]["snvs"] == fitted.samples["noisy"].snvs


def test_a_sample_of_a_few_rows_takes_the_fit_of_all():
    result = allelic.genotype(
        pl.concat([stacked(), stacked()[:2].with_columns(sample=pl.lit("few"))])
    )
    assert result.samples["few"].fit is result.fit is not result.samples["noisy"].fit


def test_a_vcf_says_what_each_sample_shows(tmp_path):
    rows = ["5 A 20 G 20 40 a", "5 A 39 T 1 40 b", "5 A 30 N 0 30 c", "9 C 0 T 40 40 b"]
    rows += ["9 C 20 G 20 40 a", "9 C 0 N 0 0 c", "7 C 40 N 0 40 a"]
    lines = [f"{HEADER.strip()} sample", *(f"1 {row}" for row in rows)]
    (tmp_path / "in").write_text("\n".join(lines).replace(" ", "\t"))
    allelic.genotype("in", output="out.vcf")
    with pysam.VariantFile("out.vcf") as vcf:
        found = {
            (r.pos, r.alts[0], r.info["DP"]): [(s["GT"], s["AD"]) for s in r.samples.values()]
            for r in vcf
        }
    unknown = (None, None)
    assert found == {
        (5, "G", 110): [((0, 1), (20, 20)), ((0, 0), (39, None)), ((0, 0), (30, 0))],
        (9, "G", 40): [((0, 1), (20, 20)), (unknown, (None,)), (unknown, (0, 0))],
        (9, "T", 40): [(unknown, (None,)), ((1, 1), (0, 40)), (unknown, (0, 0))],
    }
    with pytest.raises(AllelicError, match="one of the table's: a, b, c"):
        allelic.genotype("in", output="out.vcf", sample="d")


def test_a_row_without_its_sample_is_named(tmp_path):
    (tmp_path / "in").write_text("sample,refCount,depth\na,1,2\n,1,2\n")
    with pytest.raises(AllelicError, match="line 3, column sample: is empty"):
        allelic.genotype("in")


def test_a_mafs_indels_are_left_out_of_a_vcf_with_a_word(tmp_path, capsys):
    (tmp_path / "in").write_text(
        "Chromosome,Start_Position,Reference_Allele,Tumor_Seq_Allele2,t_ref_count,t_alt_count,"
        "Tumor_Sample_Barcode\n1,5,C,T,60,40,t\n1,8,G,-,70,30,t\n2,9,-,AA,50,50,t\n2,3,C,A,440,60,t\n"
    )
    assert main(["genotype", "in", "-o", "out.vcf", "--quiet"]) == 0
    assert "the first at line 3" in capsys.readouterr().err
    with pysam.VariantFile("out.vcf") as vcf:
        assert (list(vcf.header.samples), [record.pos for record in vcf]) == (["t"], [5, 3])


def test_a_mafs_normal_is_not_taken_for_its_variant_reads(tmp_path):
    (tmp_path / "in").write_text("t_ref_count,t_alt_count,n_ref_count,n_alt_count\n60,0,50,0\n")
    result = allelic.genotype("in")
    assert (result.columns, result.snvs) == (("t_ref_count", "t_alt_count"), 0)
