"""``call --pedigree`` and the sample checks, on a trio at 30x whose first sample is the child."""

import json
from collections.abc import Iterator
from pathlib import Path

import pysam

from allelic.simulate import Case
from benchmarks import cases
from benchmarks.harness import Bench, Figure, Row, library
from benchmarks.score import confident_truth, read_confident, score

FEATURE = "call --pedigree"
DEPTH, SHALLOW = 30, 8
MIXTURES, MIXED_LENGTH = (0, 0.02, 0.05, 0.1, 0.2), 4_000_000
CONFIDENT_DNQ = 10


def rows(bench: Bench) -> Iterator[Row | Figure]:
    given = [case for case in map(Case, bench.cases) if case.pedigree.exists()]
    options = {"length": 10_000_000, "samples": 3, "children": 1, "mutation_rate": 2e-5}
    small = cases.simulated(bench, "small-trio", length=100_000, samples=3, children=1)
    yield from _timings(bench, small, bench.scratch / "trio.vcf.gz")
    for case in given or [cases.simulated(bench, "trio", depth=DEPTH, seed=5, **options)]:
        out, name = bench.scratch / "trio.vcf.gz", case.folder.name
        yield from _timings(bench, case, out)
        yield from _new_mutations(case, out)
        yield _phase(case, out)
        yield from _shallow(bench, case, out)
        for share in MIXTURES:
            mixed, summary = _mixed(bench, case, share), bench.scratch / "run.json"
            bench.measure(cases.our_call(mixed, out, "--json", summary))
            found = json.loads(summary.read_text())["samples"][0]["contamination"]
            measure, target = f"contamination of {share:.0%}", "within 1.5 points"
            yield Figure("call", name, measure, f"{found:.1%}", target=target)


def _timings(bench: Bench, case: Case, out: Path) -> Iterator[Row]:
    """It leaves the calls with the pedigree in ``out``."""
    options = {"reference": case.reference, "pedigree": case.pedigree, "output": out, "threads": 1}
    command = cases.our_call(case, out, "--pedigree", case.pedigree)
    bench.measure(command)  # which compiles
    without = bench.peer("call without it", cases.our_call(case, out))
    for job in (command, library("call", case.bams, **options)):
        yield bench.row(FEATURE, cases.label(case), job, without)


def _shallow(bench: Bench, case: Case, out: Path) -> Iterator[Figure]:
    def make(folder: Path) -> None:
        (folder / "bams").mkdir(parents=True)
        _link(case, folder)
        for bam in case.bams:
            _subsample(bam, SHALLOW / DEPTH, folder / "bams" / bam.name)

    def errors(shallow: Case, *options: object) -> int:
        bench.measure(cases.our_call(shallow, out, *options))
        return len({(each.contig, each.position) for each in score(case, out).unmatched} - new)

    new = _new(case)  # which are a thousand times as many as a real child has
    shallow = Case(bench.generated(cases.stored_name(case, "shallow"), make))
    ours = errors(shallow, "--pedigree", case.pedigree)
    measure = f"the child's wrong genotypes at {SHALLOW}x, less its new mutations"
    for how, options in (("called together", ()), ("each alone", ("--no-population-prior",))):
        theirs = errors(shallow, *options)
        peer = f"{theirs:,} {how}, of which that is {ours / max(theirs, 1):.0%}"
        yield Figure(FEATURE, case.folder.name, measure, f"{ours:,}", peer, "at most 60%")


def _new(case: Case) -> set[tuple[str, int]]:
    """The contig and position of each true new mutation."""
    confident = {(each.contig, each.position) for each in confident_truth(case)}
    with pysam.VariantFile(case.truth) as truth:
        return {
            (record.contig, record.start)
            for record in truth
            if not any(any(parent["GT"]) for parent in record.samples.values()[1:])
        } & confident


def _new_mutations(case: Case, calls: Path) -> Iterator[Figure]:
    new = _new(case)
    bounds, ranked = read_confident(case.confident), []
    with pysam.VariantFile(calls) as records:
        for record in records:
            quality = record.samples[0]["DNQ"]
            if quality and sum(at <= record.start for at in bounds[record.contig]) % 2:
                # An aligner's indel lies at its leftmost place, which the truth's need not.
                reach = range(1 if set(map(len, record.alleles)) == {1} else 30)
                ranked.append(
                    (quality, any((record.contig, record.start + n) in new for n in reach))
                )
    first_false = max((quality for quality, is_new in ranked if not is_new), default=0)
    found = sum(quality > first_false for quality, _ in ranked)
    value = f"{found} of {len(new)} ({found / max(len(new), 1):.1%})"
    measure = "new mutations above the first false one's DNQ"
    yield Figure(FEATURE, case.folder.name, measure, value, target="at least 95%")
    sure = [is_new for quality, is_new in ranked if quality >= CONFIDENT_DNQ]
    measure = f"true + false new mutations of DNQ {CONFIDENT_DNQ} or more"
    yield Figure(FEATURE, case.folder.name, measure, f"{sum(sure)} + {len(sure) - sum(sure)}")


def _phase(case: Case, calls: Path) -> Figure:
    """The truth has the father's allele first."""
    with pysam.VariantFile(case.truth) as truth:
        true = {(r.contig, r.start): r.samples[0].alleles for r in truth}
    right = wrong = heterozygous = 0
    with pysam.VariantFile(calls) as records:
        for record in records:
            child, alleles = record.samples[0], true.get((record.contig, record.start), ())
            if len(set(alleles)) == 2 and set(alleles) == set(child.alleles):
                heterozygous += 1
                right += child["PS"] == 1 and child.alleles == alleles
                wrong += child["PS"] == 1 and child.alleles != alleles
    measure = f"right + wrong parents, of {heterozygous:,} heterozygotes"
    return Figure(FEATURE, case.folder.name, measure, f"{right:,} + {wrong:,}")


def _mixed(bench: Bench, case: Case, share: float) -> Case:
    """The father's first few megabases, with that share of the mother's reads."""

    def make(folder: Path) -> None:
        folder.mkdir()
        _link(case, folder)
        region, parts = f"{cases.covered(case)[0][0]}:1-{MIXED_LENGTH}", []
        for bam, part in zip(case.bams[1:], (1 - share, share), strict=True):
            parts += [_subsample(bam, part, folder / bam.name, region)] if part else []
        merged, reads = str(folder / "merged.bam"), str(folder / "reads.bam")
        pysam.merge("-u", merged, *map(str, parts))
        pysam.addreplacerg("-r", "ID:mixed\\tSM:mixed", "-O", "bam,level=1", "-o", reads, merged)
        pysam.index(reads)
        for path in (merged, *parts):
            Path(path).unlink()

    return Case(bench.generated(cases.stored_name(case, f"mixed-{share}"), make))


def _link(case: Case, folder: Path) -> None:
    for path in case.folder.glob("ref.fa*"):
        (folder / path.name).symlink_to(path)


def _subsample(bam: Path, share: float, out: Path, *region: str) -> Path:
    options = "-1", "--subsample", share, "-o", out, bam, *region
    pysam.view(*map(str, options), catch_stdout=False)
    pysam.index(str(out))
    return out
