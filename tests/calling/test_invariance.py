"""The records do not depend on how the work is divided."""

import itertools
import random
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from allelic.simulate import simulate
from tests.calling.support import body, call_case, parse


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_any_shards_and_threads(genome, genome_calls, tmp_path, tiny_shards, threads):
    done = []
    summary, _ = call_case(
        genome, tmp_path / "out.vcf", threads=threads, progress=lambda *step: done.append(step)
    )
    assert len(done) >= 9
    assert (tmp_path / "out.vcf").read_text() == genome_calls[0].read_text()
    assert summary.statistics.fates.tolist() == genome_calls[1].statistics.fates.tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"heterozygosity": 0.08, "indel_share": 0.4, "length": 50_000},
        {"instrument": "ont", "length": 300_000, "depth": 12},
        {"samples": 6, "depth": 4, "length": 50_000},
    ],
    ids=["dense", "long reads", "cohort"],
)
def test_shards_of_harder_cases(tmp_path, request, options):
    case = simulate(tmp_path, **options)
    call_case(case, tmp_path / "whole.vcf")
    request.getfixturevalue("tiny_shards")
    call_case(case, tmp_path / "split.vcf")
    assert len(body(tmp_path / "whole.vcf")) > 100
    assert body(tmp_path / "split.vcf") == body(tmp_path / "whole.vcf")


def test_regions_that_tile_the_genome_give_the_whole(genome, genome_calls, tmp_path):
    records, rng, joined = parse(genome_calls[0]), random.Random(1), []
    for contig in ("chr1", "chr2", "chr3"):
        positions = [record.position for record in records if record.contig == contig]
        cuts = sorted({0, 16_384, 16_390, *rng.sample(positions, 3), 50_000})
        for start, end in itertools.pairwise(cuts):
            call_case(genome, tmp_path / "part.vcf", regions=f"{contig}:{start + 1}-{end}")
            joined += body(tmp_path / "part.vcf")
    assert joined == body(genome_calls[0])


def test_a_bed_file_selects_records(genome, genome_calls, tmp_path):
    (tmp_path / "targets.bed").write_text(
        "".join(f"chr2\t{at}\t{at + 200}\n" for at in range(0, 49_000, 1000))
    )
    call_case(genome, tmp_path / "out.vcf", regions_file=tmp_path / "targets.bed")
    whole = zip(body(genome_calls[0]), parse(genome_calls[0]), strict=True)
    expected = [
        line
        for line, r in whole
        if r.contig == "chr2" and (r.position - 1) % 1000 < 200 and r.position < 49_000
    ]
    assert len(expected) > 20
    assert body(tmp_path / "out.vcf") == expected


def test_a_callers_own_executor(genome, genome_calls, tmp_path, tiny_shards):
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        call_case(genome, tmp_path / "out.vcf", executor=executor)
    assert body(tmp_path / "out.vcf") == body(genome_calls[0])
