"""Joint calling: time, allele frequencies, many files, and the checks on a real cohort and trio."""

import shutil
import subprocess
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pysam

from allelic.simulate import Case
from benchmarks import cases
from benchmarks.cases import BCFTOOLS, label, our_call, peer_call
from benchmarks.harness import Bench, Figure, Peer, Row, Shell, allelic, library, shell

Snv = tuple[str, int, str]
CONFIDENT_GQ, CONFIDENT_QUAL = 20, 100


def rows(bench: Bench) -> Iterator[Row | Figure]:
    pysam.set_verbosity(0)  # or it remarks on each VCF that has no index
    out = bench.scratch / "cohort.vcf.gz"
    few = cases.simulated(bench, "3-samples", length=100_000, samples=3, depth=10)
    many = cases.simulated(bench, "200-at-2x", length=1_000_000, samples=200, depth=2)
    bench.measure(our_call(few, out))  # compiles
    cohorts = [case for case in map(Case, bench.cases) if len(case.bams) > 1]
    for case in (few, many, *cohorts):
        peer, theirs = peer_call(bench, case)
        job = library("call", case.bams, reference=case.reference, output=out, threads=1)
        yield bench.row("call, cohort", label(case), job, peer)
        row = bench.row("call, cohort", label(case), our_call(case, out), peer)
        yield row
        if case == few:
            yield from _downstream(bench, case, out)
        elif case.truth.exists():
            yield from _frequency_errors(case, out, theirs)
        else:
            yield _agreement(case, out, theirs)
        if case == many:
            yield _as_crams(bench, case, out, Peer("the same reads as BAM", row.cost))

    files = bench.size(1000, quick=300)
    case = cases.simulated(bench, f"{files}-files", length=100_000, samples=files, depth=2)
    limited = Shell(f"ulimit -n 256; {our_call(case, out).line}")
    yield bench.row(f"call, {files:,} files with 256 open", label(case), limited)
    for folder in bench.cases:
        for pedigree in folder.glob("*.ped"):
            yield _mendelian_errors(bench, Case(folder), pedigree)


def _as_crams(bench: Bench, case: Case, out: Path, peer: Peer) -> Row:
    def make(folder: Path) -> None:
        folder.mkdir()
        for bam in case.bams:
            cases.write_cram(bam, case.reference, folder / f"{bam.stem}.cram")

    crams = sorted(bench.generated(cases.stored_name(case, "crams"), make).glob("*.cram"))
    command = allelic("call", *crams, "-f", case.reference, "-o", out, "--threads", 1)
    return bench.row("call, cohort of CRAMs", label(case), command, peer)


def _snvs(path: Path, measure: Callable[[pysam.VariantRecord, int], float]) -> dict[Snv, float]:
    """A measure of each PASS single-base substitution."""
    with pysam.VariantFile(str(path)) as vcf:
        return {
            (record.contig, record.pos, alt[0]): measure(record, index)
            for record in vcf
            if set(record.filter) <= {"PASS"}
            for index, alt in enumerate(record.alts or ())
            if alt[1:] == record.ref[1:]
        }


def _frequency_errors(case: Case, ours: Path, theirs: Path) -> Iterator[Figure]:
    true, estimated = (_snvs(path, lambda r, i: r.info["AF"][i]) for path in (case.truth, ours))
    counted = _snvs(theirs, lambda r, i: r.info["AC"][i] / r.info["AN"])
    shared = true.keys() & estimated.keys() & counted.keys()
    for name, sites in (("all true SNVs, 0 if not called", true), ("SNVs that both call", shared)):
        mine, peer = (
            np.sqrt(np.mean([(found.get(site, 0) - true[site]) ** 2 for site in sites]))
            for found in (estimated, counted)
        )
        measure = f"RMS error of AF at {name} ({len(sites):,})"
        peer_text = f"{peer:.3g} ({BCFTOOLS} AC/AN)"
        yield Figure("call, cohort", case.folder.name, measure, mine, peer_text, "below the peer")
    mine, peer = (
        f"{len(true.keys() - found):,} / {len(found.keys() - true):,}"
        for found in (estimated, counted)
    )
    yield Figure("call, cohort", case.folder.name, "SNV sites missed / false", mine, peer)


def _agreement(case: Case, ours: Path, theirs: Path) -> Figure:
    found, qualities = (_snvs(path, lambda record, _: record.qual) for path in (ours, theirs))
    sure = {snv for snv, quality in qualities.items() if quality >= CONFIDENT_QUAL}
    measure = f"SNVs found, of those that {BCFTOOLS} gives QUAL {CONFIDENT_QUAL}"
    shared = len(sure & found.keys())
    value = f"{shared} of {len(sure)} ({shared / max(len(sure), 1):.1%})"
    return Figure("call, cohort", case.folder.name, measure, value, target="at least 95%")


def _mendelian_errors(bench: Bench, case: Case, pedigree: Path) -> Figure:
    out = bench.scratch / "trio.vcf.gz"
    bench.measure(
        allelic("call", *sorted(case.folder.glob("*.bam")), "-f", case.reference, "-o", out)
    )
    trios = [row[1:4] for row in map(str.split, pedigree.read_text().splitlines())]
    checked = errors = 0
    with pysam.VariantFile(str(out)) as vcf:
        whole = [trio for trio in trios if set(trio) <= set(vcf.header.samples)]
        for record, trio in product(vcf, whole):
            calls = [record.samples[name] for name in trio]
            if set(record.filter) <= {"PASS"} and all(
                (c["GQ"] or 0) >= CONFIDENT_GQ for c in calls
            ):
                child, father, mother = (call["GT"] for call in calls)
                checked += 1
                errors += sorted(child) not in map(sorted, product(father, mother))
    measure = f"Mendelian errors where all three have GQ {CONFIDENT_GQ}"
    return Figure("call, trio", case.folder.name, measure, f"{errors} of {checked}", target="none")


def _downstream(bench: Bench, case: Case, calls: Path) -> Iterator[Figure]:
    name, normalised = case.folder.name, bench.scratch / "normalised.vcf"
    bench.measure(cases.bcftools("norm", "-f", case.reference, "-o", normalised, calls))
    before, after = (set(map(str, pysam.VariantFile(str(path)))) for path in (calls, normalised))
    changed = f"{len(before - after)} of {len(before)}"
    yield Figure("call, cohort", name, "records that bcftools norm changes", changed, target="none")
    first = case.bams[0].stem
    for command in (
        ("bcftools", "stats", calls),
        ("bcftools", "merge", "--force-samples", calls, calls),
        ("bcftools", "consensus", "-s", first, "-f", case.reference, calls),
        ("plink2", "--vcf", calls, "--make-pgen", "--out", bench.scratch / "plink"),
    ):
        verdict = "not installed"
        if shutil.which(command[0]):
            failed = subprocess.run(
                shell(*command).line, shell=True, capture_output=True
            ).returncode
            verdict = "no" if failed else "yes"
        measure = f"{command[0]} {command[1]} takes the output"
        yield Figure("call, cohort", name, measure, verdict, target="yes")
