"""A count table's SNVs as VCF, read back by htslib."""

import numpy as np
import pysam
import pytest
from scipy import stats

import allelic
from allelic import AllelicError
from allelic.files import table_batches
from allelic.mixture import Model
from tests.mixture.tables import EXAMPLE, HEADER, read_rows


@pytest.mark.parametrize("through_polars", [False, True])
@pytest.mark.parametrize("suffix", ["vcf", "vcf.gz", "bcf"])
def test_records_are_the_snvs_of_the_table(tmp_path, monkeypatch, suffix, through_polars):
    if through_polars:
        monkeypatch.setattr(table_batches, "SMALL_BYTES", 0)
        monkeypatch.setattr(table_batches, "BLOCK_BYTES", 500)
    allelic.genotype(EXAMPLE, output=tmp_path / "calls.tsv", posteriors=True)
    allelic.genotype(EXAMPLE, output=(path := tmp_path / f"calls.{suffix}"))
    snvs = [row for row in read_rows(tmp_path / "calls.tsv") if row["mutationStatus"] == "SNV"]
    with pysam.VariantFile(path) as vcf:
        records = list(vcf if suffix == "vcf" else vcf.fetch("demo"))
    assert len(records) == 47
    for record, row in zip(records, snvs, strict=True):
        sample = record.samples["counts"]
        assert (record.pos, *record.alleles) == (
            int(row["position"]),
            row["refBase"],
            row["NRefBase"],
        )
        assert sample["AD"] == (int(row["refCount"]), int(row["NrefCount"]))
        assert sample["GT"] == {"AB": (0, 1), "BB": (1, 1)}[row["genotype"]]
        assert record.qual == round(-10 * np.log10(float(row["pAA"])))


def test_records_are_sorted_and_their_likelihoods_are_free_of_priors(tmp_path):
    loci = [("b", "600,000,000", "a"), ("a", "9", "C"), ("b", "7", "T")]
    rows = (f"{contig}\t{position}\t{ref}\t3\tg\t4\t7\n" for contig, position, ref in loci)
    (tmp_path / "in").write_text(HEADER + "".join(rows))
    model = Model(np.array([0.8, 0.15, 0.05]), np.array([0.99, 0.5, 0.01]))
    path = tmp_path / "out.vcf.gz"
    allelic.genotype(tmp_path / "in", output=path, model=model, sample="x\ty\n#z")
    with pysam.VariantFile(path) as vcf:
        assert len(vcf.header.samples) == 1
        records = list(vcf)
    found = [(record.contig, record.pos, *record.alleles) for record in records]
    assert found == [("b", 7, "T", "G"), ("b", 600_000_000, "A", "G"), ("a", 9, "C", "G")]
    likelihoods = stats.binom.pmf(3, 7, model.mu)
    posteriors = model.pi * likelihoods / (model.pi @ likelihoods)
    sample = records[0].samples[0]
    assert sample["PL"] == tuple(np.round(-10 * np.log10(likelihoods / likelihoods.max())))
    assert sample["GQ"] == round(-10 * np.log10(1 - posteriors[1]))


@pytest.mark.parametrize("rows", ["", "1\t5\tA\t30\tN\t0\t30\n"])
def test_no_snvs_give_a_header_alone(tmp_path, rows):
    (tmp_path / "in").write_text(HEADER + rows)
    allelic.genotype(tmp_path / "in", output=tmp_path / "out.vcf.gz")
    with pysam.VariantFile(tmp_path / "out.vcf.gz") as vcf:
        assert (list(vcf.header.samples), list(vcf)) == (["in"], [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "1\t5\tA\t20\tN\t20\t40", "line 2, column NRefBase: 'N' is not a real allele"),
        (HEADER + "1\t5\tA\t20\ta\t20\t40", "is the reference allele"),
        (HEADER + "1\t0\tA\t20\tC\t20\t40", "column position: '0' is no position"),
        (HEADER + "1\tx\tA\t20\tC\t20\t40", "column position: 'x' is not a number"),
        (HEADER + "a>,b\t5\tA\t20\tC\t20\t40", "contig name"),
        ("refCount\tdepth\n20\t40", "needs the column chr"),
    ],
)
def test_tables_that_cannot_be_vcf(tmp_path, text, message):
    (tmp_path / "in").write_text(text)
    with pytest.raises(AllelicError, match=message):
        allelic.genotype(tmp_path / "in", output=tmp_path / "out.vcf")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]
