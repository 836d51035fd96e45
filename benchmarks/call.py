"""``allelic call`` on one sample, beside bcftools and the cost of just reading the file."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from allelic.simulate import Case
from benchmarks import cases
from benchmarks.cases import label, our_call, peer_call
from benchmarks.harness import Bench, Figure, Peer, Row, allelic, library, pipe, shell

INTERVALS = 200_000


def rows(bench: Bench) -> Iterator[Row | Figure]:
    out, large = bench.scratch / "calls.vcf.gz", cases.main_case(bench)
    yield from _start_up(bench, out)
    for case in dict.fromkeys([large, *cases.given(bench), *cases.long_reads(bench)]):
        peer, _ = peer_call(bench, case)
        row = bench.warm_row("call", label(case), our_call(case, out), peer)
        yield row
        yield row._replace(peer=cases.floor(bench, case))
        if case == large:
            yield from _other_ways(bench, case, out, row)
    yield from _restricted(bench, large, out)

    amplicons = cases.simulated(bench, "amplicons", length=500_000, amplicons=100, depth=5000)
    peer, _ = peer_call(bench, amplicons, pileup=("-d", 100_000, "-L", 100_000))
    yield bench.warm_row("call, 5,000x amplicons", label(amplicons), our_call(amplicons, out), peer)
    contigs = cases.simulated(bench, "contigs", length=30_000_000, contigs=100_000, depth=5)
    peer, _ = peer_call(bench, contigs)
    yield bench.warm_row("call, 100,000 contigs", label(contigs), our_call(contigs, out), peer)
    for name, options in (
        ("300x", {"length": 1_000_000, "depth": 300}),
        ("50,000x amplicons", {"length": 100_000, "amplicons": 20, "depth": 50_000}),
    ):
        deep = cases.simulated(bench, name.replace(",", "").replace(" ", "-"), **options)
        yield bench.warm_row(
            f"call, {name}", label(deep), our_call(deep, out), cases.floor(bench, deep)
        )


def _start_up(bench: Bench, out: Path) -> Iterator[Row]:
    floor = bench.peer("empty Python", shell(sys.executable, "-c", "pass"), repeats=5)
    for words in (["--help"], ["call", "--help"]):
        yield bench.row(" ".join(words), "", allelic(*words), floor, repeats=5)
    case = cases.small(bench)
    peer, _ = peer_call(bench, case)
    cold = bench.measure(our_call(case, out), env={"NUMBA_CACHE_DIR": str(bench.scratch / "cache")})
    yield Row("call, first run ever", label(case), "command", cold, peer)
    empty = {"NUMBA_CACHE_DIR": str(bench.scratch / "another")}
    cold = bench.measure(our_call(case, out, threads=2), env=empty)
    yield Row("call, first run ever, two threads", label(case), "command", cold, peer)
    yield bench.row("call", label(case), our_call(case, out), peer, repeats=3)
    to_frame = library("call", case.reads, reference=case.reference, threads=1)
    yield bench.warm_row("call, to a frame", label(case), to_frame, peer)


def _other_ways(bench: Bench, case: Case, out: Path, plain: Row) -> Iterator[Row]:
    """The same calls through other inputs, outputs and interfaces."""
    name, peer, ours = label(case), plain.peer, Peer("one thread, all reads", plain.cost)
    to_file = library("call", case.reads, reference=case.reference, output=out, threads=1)
    yield bench.warm_row("call", name, to_file, peer)
    yield bench.warm_row("call, two threads", name, our_call(case, out, threads=2), ours)
    tenth = cases.first_part(bench, case, 10)
    yield bench.warm_row("call, a tenth of the reads", label(tenth), our_call(tenth, out), ours)
    report = our_call(case, out, "--report", bench.scratch / "report.html")
    yield bench.warm_row("call --report", name, report, peer)

    options = ("-f", case.reference, "-o", out, "--threads", 1)
    piped = pipe(shell("cat", case.reads), allelic("call", "-", *options))
    yield bench.warm_row("call, from a pipe", name, piped, peer)
    cram = bench.generated(
        cases.stored_name(case, "reads.cram"), partial(cases.write_cram, case.reads, case.reference)
    )
    decode = bench.peer("samtools view -u", shell("samtools", "view", "-uT", case.reference, cram))
    yield bench.warm_row("call, CRAM", name, allelic("call", cram, *options), decode)


def _restricted(bench: Bench, case: Case, out: Path) -> Iterator[Row]:
    """Other jobs. bcftools takes its targets by ``-T``, which for many is faster than ``-R``."""
    bed = bench.generated(cases.stored_name(case, "exome.bed"), partial(_write_exome, case))
    peer, _ = peer_call(bench, case, "exome", pileup=("-T", bed))
    feature = f"call -R, {len(bed.read_text().splitlines()):,} intervals"
    yield bench.warm_row(feature, label(case), our_call(case, out, "-R", bed), peer)

    part = cases.first_part(bench, case, 3)
    peer, _ = peer_call(bench, part, "gvcf", pileup=("-a", "DP", "--gvcf", 5), call=("--gvcf", 5))
    yield bench.warm_row("call --gvcf", label(part), our_call(part, out, "--gvcf"), peer)
    panel = cases.panel(bench, case)
    alleles = ("-A", "-i", "-C", "alleles", "-T", panel / "alleles.tsv.gz")
    peer, _ = peer_call(bench, case, "sites", pileup=("-T", panel / "sites.vcf.gz"), call=alleles)
    command = our_call(case, out, "--sites", panel / "sites.vcf.gz")
    yield bench.warm_row(f"call --sites, 1 in {cases.PANEL_SPACING} bp", label(case), command, peer)


def _write_exome(case: Case, path: Path) -> None:
    """Evenly spaced intervals that take in a third of the case."""
    regions = cases.covered(case)
    step = max(sum(end - start for _, start, end in regions) // INTERVALS, 30)
    with path.open("w") as file:
        for contig, start, end in regions:
            starts = range(start + -start % step, end, step)
            file.writelines(f"{contig}\t{at}\t{min(at + step // 3, end)}\n" for at in starts)
