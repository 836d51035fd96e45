"""Real reads. The bounds are the best classical caller's errors, or stricter."""

import pytest

import allelic
from allelic.simulate import Case
from benchmarks.score import score
from tests.calling.support import body, call_case, parse

SHORT_READS = "novaseq-chr21", "hiseq-chr20", "hiseq-chr3a", "hiseq-chr3b"


@pytest.mark.parametrize(
    ("names", "most_snv", "most_indel"),
    [
        (SHORT_READS, 20, 14),
        (["lowdepth-chr20"], 66, 33),
        (["hifi-chr20"], 1, 2),
        (["ont-chr20"], 2, 4),
    ],
)
def test_errors(data, tmp_path, names, most_snv, most_indel):
    snv = indel = 0
    for name in names:
        case = Case(data / "reads" / name)
        call_case(case, tmp_path / "out.vcf")
        tallies = score(case, tmp_path / "out.vcf")
        snv += tallies.totals("snv")["errors"]
        indel += tallies.totals("indel")["errors"]
    assert snv <= most_snv
    assert indel <= most_indel


def test_cram_gives_the_records_of_bam(data, tmp_path):
    case = Case(data / "reads" / "hiseq-chr20")
    for suffix in ("bam", "cram"):
        allelic.call(
            case.folder / f"reads.{suffix}",
            reference=case.reference,
            output=tmp_path / f"{suffix}.vcf",
        )
    assert len(body(tmp_path / "bam.vcf")) > 200
    assert body(tmp_path / "cram.vcf") == body(tmp_path / "bam.vcf")


def test_a_trio_is_mendelian(data, tmp_path):
    folder = data / "reads" / "trio"
    files = [folder / name for name in ("reads.bam", "NA12891.bam", "NA12892.bam")]
    allelic.call(files, reference=folder / "ref.fa.gz", output=tmp_path / "out.vcf")
    confident = [
        r
        for r in parse(tmp_path / "out.vcf")
        if all(s["GQ"] != "." and int(s["GQ"]) >= 20 for s in r.samples)
    ]
    assert len(confident) > 30
    for record in confident:
        (one, other), father, mother = (sample["GT"][::2] for sample in record.samples)
        assert (one in father and other in mother) or (other in father and one in mother)
