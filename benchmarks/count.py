"""``allelic count`` beside ``samtools mpileup``, and the SNVs that its table holds."""

import csv
from collections.abc import Iterator

from allelic.simulate import Case
from benchmarks import cases
from benchmarks.cases import label
from benchmarks.harness import Bench, Figure, Peer, Row, Shell, allelic, library, pipe, shell
from benchmarks.score import confident_truth


def rows(bench: Bench) -> Iterator[Row | Figure]:
    out, small, large = bench.scratch / "counts.tsv", cases.small(bench), cases.main_case(bench)
    for case in (small, large):
        peer = _mpileup(bench, case)
        yield bench.warm_row("count", label(case), _count(case, "-o", out), peer)
        to_file = library("count", case.reads, reference=case.reference, output=out, threads=1)
        yield bench.warm_row("count", label(case), to_file, peer)

    part = cases.first_part(bench, large, 3)
    row = bench.warm_row("count --all", label(part), _count(part, "--all"), _mpileup(bench, part))
    yield from (row, row._replace(peer=cases.floor(bench, part)))
    panel = cases.panel(bench, large)
    command = _count(large, "-o", out, "--sites", panel / "sites.vcf.gz")
    peer = _mpileup(bench, large, "-l", panel / "positions.tsv")
    row = bench.warm_row("count --sites", label(large), command, peer)
    yield from (row, row._replace(peer=cases.floor(bench, large)))

    for case in cases.given(bench) or [small]:
        if case.truth.exists() and cases.instrument(case) == "short":
            yield _snvs_found(bench, case)


def _count(case: Case, *options: object) -> Shell:
    return allelic("count", case.reads, "-f", case.reference, "--threads", 1, *options)


def _mpileup(bench: Bench, case: Case, *options: object) -> Peer:
    job = shell("samtools", "mpileup", "-B", "-f", case.reference, *options, case.reads)
    return bench.peer("samtools mpileup -B", job)


def _snvs_found(bench: Bench, case: Case) -> Figure:
    out = bench.scratch / "genotypes.tsv"
    bench.measure(pipe(_count(case), allelic("genotype", "-", "-o", out)))
    with out.open() as file:
        table = csv.DictReader(file, delimiter="\t")
        called = {(r["chr"], int(r["position"]) - 1) for r in table if r["mutationStatus"] == "SNV"}
    true = {(v.contig, v.position) for v in confident_truth(case) if v.kind == "snv"}
    found = f"{len(true & called)} of {len(true)} ({len(true & called) / max(len(true), 1):.1%})"
    return Figure(
        "count | genotype", case.folder.name, "true SNVs found", found, target="98% at 30x"
    )
