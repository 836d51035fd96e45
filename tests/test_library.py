"""The library, as a user at a prompt meets it."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import allelic

EXAMPLES = Path(__file__).parents[1] / "examples"
READS, FASTA = EXAMPLES / "reads.bam", EXAMPLES / "ref.fa"


@pytest.mark.parametrize(
    "name", [name for name in dir(allelic) if name.islower() and name[0] != "_"]
)
def test_each_function_has_explicit_typed_keywords(name):
    parameters = inspect.signature(getattr(allelic, name)).parameters.values()
    assert [each.name for each in parameters if each.kind == each.VAR_KEYWORD] == []
    assert [each.name for each in parameters if each.annotation is each.empty] == []


def test_a_summary_prints_briefly(tmp_path):
    summary = allelic.call(READS, reference=FASTA, output=tmp_path / "calls.vcf")
    assert isinstance(summary, allelic.CallSummary)
    assert repr(summary) == "<CallSummary of sample1: 39 records, 35 SNVs, 4 indels>"


def test_dicts_and_tuples_are_taken():
    frame = allelic.call(
        READS,
        reference=FASTA,
        regions=[("chr2", 2858, 2858)],
        ploidy="GRCh38",
        sex={"sample1": "F"},
    )
    assert frame.select("POS", "GT").rows() == [(2858, "1/1")]
    assert "gives 1 record" in allelic.explain(READS, ("chr2", 2858), reference=FASTA)


def test_an_error_names_the_keyword_in_python_and_the_flag_in_the_shell(capsys):
    from allelic.cli import main

    with pytest.raises(allelic.AllelicError, match=r"`sites` .* `snvs_only`"):
        allelic.call(READS, reference=FASTA, sites="panel.vcf", snvs_only=True)
    main(["call", str(READS), "-f", str(FASTA), "--sites", "panel.vcf", "--snvs-only"])
    assert (
        "--sites decides the records, so it excludes --gvcf and --snvs-only"
        in capsys.readouterr().err
    )


def test_a_warm_call_loads_no_library_that_it_does_not_use(tmp_path):
    words = ["call", READS, "-f", FASTA, "-o", tmp_path / "calls.vcf"]
    for _ in ("compile", "load"):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "allelic", *words],
            capture_output=True,
            text=True,
            check=True,
        )
    assert not {"scipy.linalg", "polars", "matplotlib"} & set(
        re.findall(r"\| +([\w.]+)", done.stderr)
    )
