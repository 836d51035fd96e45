import json
import subprocess
import sys

import pysam.bcftools
import pytest

from allelic.simulate import Case
from benchmarks.score import KINDS, score

REFERENCE = "GATTCACACACAGGTCCATTTTTGACTAGCATCGGATACC"
HEADER = """\
##fileformat=VCFv4.2
##contig=<ID=1>
##FILTER=<ID=low,Description="">
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ts
"""


def write_vcf(path, records):
    lines = []
    for record in records:
        position, ref, alt, genotype, verdict, *_ = [*record.split(), "PASS"]
        assert REFERENCE[int(position) - 1 :].startswith(ref)
        lines.append(f"1\t{position}\t.\t{ref}\t{alt}\t.\t{verdict}\t.\tGT\t{genotype}\n")
    path.write_text(HEADER + "".join(lines))


@pytest.mark.parametrize(
    ("truth", "calls", "errors"),
    [
        (["2 A G 0/1"], ["2 A G 1|0"], (0, 0)),
        (["2 A G 0/1"], ["2 A G 1/1"], (2, 0)),
        (["2 A G 0/1"], ["2 A G 0/1 low"], (1, 0)),
        (["2 A G 1"], ["2 A G 1/1"], (0, 0)),
        (["2 A G 0/0/0/1"], ["2 A G 0/0/1/1"], (2, 0)),
        ([], ["38 A C 0/1"], (0, 0)),  # outside the confident region
        (["2 AT GC 0/1"], ["2 A G 0/1", "3 T C 0/1"], (0, 0)),
        (["4 TCA T 0/1"], ["10 ACA A 0/1"], (0, 0)),
        (["4 TCA T 0/1"], ["4 TCACA T 0/1"], (0, 2)),
        (["4 TCA T,TCACA 1/2"], ["4 T TCA 0/1", "6 ACA A 0/1"], (0, 0)),
        (["18 A AT 1/1", "24 G C 0/1"], ["23 T TT 1/1", "27 T A 0/1"], (2, 0)),
        (["23 T G 1/1"], ["18 AT A 1/1", "23 T TG 1/1"], (0, 0)),
    ],
)
def test_spellings_of_one_genotype_match_and_no_others(tmp_path, truth, calls, errors):
    case = Case(tmp_path)
    case.reference.write_text(f">1\n{REFERENCE}\n")
    case.confident.write_text("1\t10\t35\n1\t0\t20\n")
    write_vcf(tmp_path / "truth.vcf", truth)
    pysam.tabix_compress(tmp_path / "truth.vcf", case.truth)
    write_vcf(tmp_path / "calls.vcf", calls)
    assert score(case, tmp_path / "calls.vcf").errors() == errors


@pytest.mark.parametrize(
    "name", ["novaseq-chr21", "hiseq-chr20", "hiseq-chr3a", "hiseq-chr3b", "lowdepth-chr20"]
)
def test_totals_equal_an_independent_scorer(data, tmp_path, name):
    case, pileup, calls = Case(data / "reads" / name), tmp_path / "p.bcf", tmp_path / "calls.vcf"
    arguments = ("-B", "-f", case.reference, "-Ou", "-o", pileup, case.reads)
    pysam.bcftools.mpileup(*map(str, arguments), catch_stdout=False)
    pysam.bcftools.call("-mv", "-o", str(calls), str(pileup), catch_stdout=False)
    tool = [sys.executable, data.parent / "tools" / "score.py", case.folder, calls]
    expected, result = json.loads(subprocess.check_output(tool)), score(case, calls)
    for kind in KINDS:
        assert result.totals(kind).items() <= expected[kind].items()
