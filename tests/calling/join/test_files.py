"""``join`` on gVCFs of every form, and on broken ones."""

import gzip
import random
import resource
import subprocess
import sys

import pysam
import pysam.bcftools
import pytest

import allelic
from allelic.cli import main
from tests.calling.join.gvcfs import (
    ALT,
    AT,
    BASES,
    HETEROZYGOUS,
    HOMOZYGOUS,
    REF,
    block,
    column,
    record,
)
from tests.calling.support import body


def test_the_command_takes_a_list_and_keeps_few_files_open(written):
    for _ in range(60):
        written.add(block(1, AT - 1), record(HETEROZYGOUS))
    listed = written.folder / "list.txt"
    listed.write_text("".join(f"{path.name}\r\n" for path in written.paths))
    done = subprocess.run(
        [sys.executable, "-m", "allelic", "join", "-b", listed, "-f", written.reference],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40)),
        capture_output=True,
        text=True,
    )
    assert "1 records: 1 SNVs" in done.stderr
    assert done.stdout.count("\t0/1:") == 60


def test_every_form_of_file_gives_the_same_records(shallow, tmp_path):
    case, gvcfs, joined = shallow
    texts = [gzip.decompress(path.read_bytes()) for path in gvcfs]
    names = "a.vcf", "b.vcf.gz", "c.vcf.gz", "d.bcf", "e.vcf", "f.vcf.gz", "g.vcf.gz", "h.vcf.gz"
    paths = [tmp_path / name for name in names]
    paths[0].write_bytes(texts[0].rstrip())
    paths[1].write_bytes(gzip.compress(texts[1].replace(b"\nchr2", b"\n  \nchr2", 1) + b"\n\n"))
    paths[2].write_bytes(gvcfs[2].read_bytes())  # with no index
    pysam.bcftools.view("-Ob", "-o", str(paths[3]), str(gvcfs[3]), catch_stdout=False)
    paths[4].write_bytes(b"\xef\xbb\xbf" + texts[4].replace(b"\n", b"\r\n"))
    paths[5].write_bytes(gvcfs[5].read_bytes())
    pysam.tabix_index(str(paths[5]), preset="vcf", csi=True)
    paths[6].write_bytes(gvcfs[6].read_bytes())  # with another file's
    (tmp_path / "g.vcf.gz.tbi").write_bytes(gvcfs[0].with_suffix(".gz.tbi").read_bytes())
    order = {b"chr2": 1, b"chr1": 2, b"chr3": 3}
    lines = sorted(texts[7].splitlines(True), key=lambda line: order.get(line[:4], 0))
    (tmp_path / "h.vcf").write_bytes(b"".join(lines))
    pysam.tabix_index(str(tmp_path / "h.vcf"), preset="vcf")
    allelic.join([*paths, *gvcfs[8:]], reference=case.reference, output=tmp_path / "out.vcf")
    assert body(tmp_path / "out.vcf") == body(joined)


def test_gvcfs_of_the_first_release_and_of_gatk(written):
    keys = "GT:GQ:DP:AD:ADF:ADR:PL:PS"
    values = "1/1:36:8:0,8,0:0,1,0:0,7,0:106,25,0,106,24,106:."
    written.add(record(values, keys=keys, info="DP=8;AC=2,0;AN=2"))
    written.add(
        f"c\t{AT}\t.\t{REF}\t<NON_REF>\t.\tPASS\tEND={AT}\tGT:GQ:DP:MIN_DP:PL\t./.:0:3:3:0,0,0"
    )
    deletion = record(HETEROZYGOUS, AT - 2, BASES[AT - 3 : AT + 1], BASES[AT - 3], verdict=".")
    values = "1/2:0,5,5,0:400,200,180,200,0,180,400,200,200,400"
    written.add(deletion, record(values, alts=f"*,{ALT}", verdict="."))
    first, second = written.join()
    assert (column(first, "GT")[2], column(second, "GT")) == ("0/1", ["1/1", "./.", "0/1"])
    assert (second["ADR"], "MQ" in second.info) == ("0,7", False)


def test_an_allele_that_cannot_be_genotyped_draws_a_warning(written):
    written.add(record(HOMOZYGOUS, alts="<DEL>"))
    with pytest.warns(allelic.AllelicWarning, match="1 of the samples' alleles"):
        assert written.join() == []
    written.add(record(HETEROZYGOUS))
    with pytest.warns(allelic.AllelicWarning):
        assert column(written.join()[0], "GT") == ["./.", "0/1"]


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ([record(HETEROZYGOUS).replace(",<NON_REF>", "")], {}, f"at c:{AT}: .* no <NON_REF>"),
        ([record("0/1:5,5,0", keys="GT:AD")], {}, "no PL"),
        ([record("0/1:5,5,0:9,0,9")], {}, "no PL"),
        ([block(2000, 2100), block(1, 10)], {}, "out of order"),
        ([record(HETEROZYGOUS, ref=ALT, alts=REF)], {}, f"REF at c:{AT} .* different builds"),
        ([block(1, 10).replace("c", "chrc", 1)], {}, "differ by 'chr'"),
        ([], {"header": "##contig=<ID=c,length=99>\n"}, "c has 99 bases"),
        ([], {"header": "##allelicRates={}\n"}, "allelicRates line"),
        ([], {"name": "s0"}, r"0.g.vcf and .*1.g.vcf both hold s0"),
        ([], {"name": "one\ttwo"}, "has 2 samples"),
    ],
)
def test_bad_input_is_refused_and_an_old_output_kept(written, lines, options, message):
    written.add(record(HETEROZYGOUS))
    written.join()
    before = (written.folder / "joined.vcf").read_text()
    written.add(*lines, **options)
    with pytest.raises(allelic.AllelicError, match=message):
        written.join()
    assert (written.folder / "joined.vcf").read_text() == before


def test_a_gvcf_with_no_records_is_a_sample_with_no_calls(written):
    written.add(record(HETEROZYGOUS))
    written.add()
    assert column(written.join()[0], "GT") == ["0/1", "./."]


def test_cut_and_damaged_files_and_misuse(shallow, tmp_path, capsys):
    case, gvcfs, _ = shallow
    whole, path = gvcfs[0].read_bytes(), tmp_path / "bad.vcf.gz"
    (tmp_path / "bad.vcf.gz.tbi").write_bytes(gvcfs[0].with_suffix(".gz.tbi").read_bytes())
    middle = len(whole) // 2
    for content in (whole[:-28], whole[:middle] + bytes(50) + whole[middle + 50 :]):
        path.write_bytes(content)
        with pytest.raises(allelic.AllelicError, match=r"bad.vcf.gz is truncated"):
            allelic.join(path, reference=case.reference)
    reference = ["-f", str(case.reference)]
    assert main(["join", *reference]) == 2
    assert main(["join", str(case.bams[0]), *reference]) == 1
    assert main(["join", str(gvcfs[0]), *reference, "-o", str(gvcfs[0])]) == 1
    assert "is also an input" in capsys.readouterr().err


@pytest.mark.filterwarnings("error")
def test_garbled_lines_give_records_or_an_error(written):
    rng = random.Random(1)
    keys = "GT:AD:ADF:ADR:PL:PS:THIN"
    values = "0|1:5,5,0:2,2,0:3,3,0:90,0,90,120,120,200:7:0.5"
    line, outcomes = record(values, keys=keys, info="MQ=60;REJECTED=Strand"), set()
    written.add(block(1, 3000))
    for _ in range(150):
        at = rng.randrange(len(line))
        garbled = (
            line[:at] + rng.choice(["", *"\t,:;./|9A*", "9" * 30]) + line[at + rng.randrange(9) :]
        )
        del written.paths[1:]
        written.add(block(1, 10), garbled, block(2900, 3000))
        try:
            outcomes.add(len(written.join(threads=1)))
        except (allelic.AllelicError, allelic.AllelicWarning):
            outcomes.add("refused")
    assert outcomes >= {1, "refused"}
