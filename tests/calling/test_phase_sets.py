"""The phase sets of long reads run on from block to block."""

import itertools
import random

import pysam
import pytest

import allelic
from allelic.calling import inference
from allelic.simulate import simulate
from tests.calling.support import Bench, body, call_case, other_base, passing

BLOCK = 1 << 14


@pytest.fixture
def short_blocks(monkeypatch):
    monkeypatch.setattr(inference, "_LONGEST_BLOCK", BLOCK)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    return simulate(folder, instrument="hifi", samples=2, length=100_000, contigs=2, depth=16)


def test_each_contig_is_one_set_in_the_true_phase(pair, tmp_path, short_blocks):
    _, records = call_case(pair, tmp_path / "out.vcf")
    with pysam.VariantFile(pair.truth) as file:
        truth = {(t.chrom, t.pos): t for t in file if max(map(len, t.alleles)) == 1}
    for sample, contig in itertools.product(range(2), ("chr1", "chr2")):
        calls = [(r.position, r.samples[sample]) for r in passing(records) if r.contig == contig]
        phased = [(at, call) for at, call in calls if "|" in call["GT"]]
        assert len(phased) > 0.95 * sum(len(set(call["GT"][::2])) > 1 for _, call in calls)
        assert phased[-1][0] - phased[0][0] > 2 * BLOCK
        assert {call["PS"] for _, call in phased} == {str(phased[0][0])}
        agreements = {
            int(call["GT"][0]) == truth[contig, at].samples[sample]["GT"][0]
            for at, call in phased
            if (contig, at) in truth
        }
        assert len(agreements) == 1


@pytest.mark.parametrize("kind", ["cohort", "gvcf", "sites"])
def test_any_split_gives_the_same_sets(pair, tmp_path, short_blocks, request, kind):
    options = {"gvcf": kind == "gvcf", "sites": pair.truth if kind == "sites" else None}
    reads = pair.bams[: 1 if kind == "gvcf" else 2]
    allelic.call(reads, reference=pair.reference, output=tmp_path / "whole.vcf", **options)
    request.getfixturevalue("tiny_shards")
    allelic.call(reads, reference=pair.reference, output=tmp_path / "split.vcf", **options)
    assert body(tmp_path / "split.vcf") == body(tmp_path / "whole.vcf")


def test_lone_heterozygotes_are_phased_only_if_reads_link_them(tmp_path, short_blocks, tiny_shards):
    reference = "".join(random.Random(1).choices("ACGT", k=3 * BLOCK))
    bench, places = Bench(tmp_path, reference), [BLOCK - 500, BLOCK + 500, 2 * BLOCK + 9000]
    for number, start in enumerate(range(0, len(reference) - 3000, 100)):
        bases = list(reference)
        for at in places[number % 2 :: 2]:
            bases[at] = other_base(bases[at])
        bench.add(start, "3000M", "".join(bases[start : start + 3000]), flag=8 * (number & 2))
    first = str(places[0] + 1)
    calls = [(record["GT"], record["PS"]) for record in bench.call()]
    assert calls == [("0|1", first), ("1|0", first), ("0/1", ".")]
