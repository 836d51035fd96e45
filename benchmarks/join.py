"""``join``: its time on many gVCFs, and how near it comes to a joint call of the reads."""

from collections.abc import Iterator
from pathlib import Path

import pysam

from allelic import call
from allelic.simulate import Case
from benchmarks import cases
from benchmarks.cases import BCFTOOLS, our_call
from benchmarks.harness import Bench, Figure, Row, Shell, allelic, library


def rows(bench: Bench) -> Iterator[Row | Figure]:
    out, joint = bench.scratch / "joined.vcf.gz", bench.scratch / "joint.vcf.gz"
    shallow = cases.simulated(bench, "20-at-4x", length=1_000_000, samples=20, depth=4)
    files = bench.size(1000, quick=30)
    many = cases.simulated(bench, f"{files}-files", length=100_000, samples=files, depth=2)
    cohorts = [case for case in map(Case, bench.cases) if len(case.bams) > 1]
    for case in (shallow, *cohorts, many):
        listed, reference = _gvcfs(bench, case), case.reference
        paths = listed.read_text().splitlines()
        size = f"{sum(Path(path).stat().st_size for path in paths) / 1e6:.1f} MB"
        label = f"{case.folder.name}: {len(paths):,} gVCFs ({size})"
        merge = cases.bcftools("merge", "--gvcf", reference, "-l", listed, "-Oz1", "-o", out)
        peer = bench.peer(f"{BCFTOOLS} merge --gvcf", merge)
        command = allelic("join", "-b", listed, "-f", reference, "-o", out, "--threads", 1)
        yield bench.warm_row(
            "join, with 64 files open", label, Shell(f"ulimit -n 64; {command.line}"), peer
        )
        job = library("join", paths, reference=reference, output=out, threads=1)
        yield bench.row("join", label, job, peer)

        bench.measure(our_call(case, joint))
        for kind, snvs_only in (("genotypes", False), ("SNV genotypes", True)):
            total, alike, added = agreement(joint, out, snvs_only=snvs_only)
            measure = f"of the joint call's {total:,} non-reference {kind}: alike; others added"
            value = f"{alike / max(total, 1):.1%}; {added / max(total, 1):.1%}"
            yield Figure("join", case.folder.name, measure, value, target="96%; 3%")


def _gvcfs(bench: Bench, case: Case) -> Path:
    """A list of the samples' gVCFs."""

    def make(folder: Path) -> None:
        folder.mkdir()
        paths = [folder / f"{bam.stem}.g.vcf.gz" for bam in case.bams]
        for bam, path in zip(case.bams, paths, strict=True):
            call(bam, reference=case.reference, output=path, gvcf=True)
        (folder / "list.txt").write_text("".join(f"{path}\n" for path in paths))

    return bench.generated(cases.stored_name(case, "gvcfs"), make) / "list.txt"


def agreement(joint: Path, joined: Path, *, snvs_only: bool = False) -> tuple[int, int, int]:
    """The joint call's non-reference genotypes, those that ``joined`` has alike, and its others."""
    theirs, ours = _genotypes(joint), _genotypes(joined)

    def counts(alleles: list) -> bool:
        return not snvs_only or all(len(ref) == len(alt) == 1 for ref, alt in alleles)

    wanted = [key for key, alleles in theirs.items() if counts(alleles)]
    alike = sum(ours.get(key) == theirs[key] for key in wanted)
    return len(wanted), alike, sum(counts(ours[key]) for key in ours.keys() - theirs.keys())


def _genotypes(path: Path) -> dict[tuple, list]:
    """The ALT alleles of each PASS call that has any, trimmed, by place and sample."""
    pysam.set_verbosity(0)  # or it remarks on each VCF that has no index
    with pysam.VariantFile(str(path)) as vcf:
        return {
            (record.contig, record.pos, sample): sorted(
                _trimmed(record.ref, record.alleles[allele]) for allele in values["GT"] if allele
            )
            for record in vcf
            if set(record.filter) <= {"PASS"}
            for sample, values in record.samples.items()
            if any(values["GT"])
        }


def _trimmed(ref: str, alt: str) -> tuple[str, str]:
    while min(len(ref), len(alt)) > 1 and ref[-1] == alt[-1]:
        ref, alt = ref[:-1], alt[:-1]
    return ref, alt
