from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.reads.files import header_of, random_bases, reads_with_snv, write_fasta, write_reads


@dataclass(frozen=True)
class Clean:
    """Three heterozygous SNVs on two contigs, in an indexed BAM."""

    contigs: dict
    header: str
    records: list
    fasta: Path
    bam: Path
    snvs = (("one", 500), ("one", 40_000), ("two", 700))


@pytest.fixture(scope="session")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    contigs = {"one": random_bases(50_000, 1), "two": random_bases(2_000, 2)}
    header = header_of(contigs, "@RG\tID:lane\tSM:someone")
    records = [r for name, at in Clean.snvs for r in reads_with_snv(name, contigs[name], at)]
    fasta = write_fasta(folder / "ref.fa", contigs)
    return Clean(
        contigs, header, records, fasta, write_reads(folder / "clean.bam", header, records)
    )


@pytest.fixture(params=["count", "call"])
def command(request):
    return request.param
