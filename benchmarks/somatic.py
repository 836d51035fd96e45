"""``somatic``, beside the cost of only reading both files."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pysam

from allelic.simulate import Case, simulate_tumour
from benchmarks.alleles import passing_alleles
from benchmarks.harness import Bench, Figure, Row, Shell, allelic, library, shell

FEATURE = "somatic"
_UNLISTED, _FREQUENCY = 33, 0.2  # a stand-in population lists all but one inherited allele in 33


def rows(bench: Bench) -> Iterator[Row | Figure]:
    out, fit = bench.scratch / "somatic.vcf.gz", bench.scratch / "fit.json"
    given = [case for case in map(Case, bench.cases) if case.tumour.exists()]
    for case in given or _simulated(bench):
        name, files = case.folder.name, (case.tumour, case.normal)
        count = Shell(" && ".join(shell("samtools", "view", "-c", path).line for path in files))
        floor = bench.peer("samtools view -c", count)
        command = partial(allelic, "somatic", case.tumour, "-f", case.reference, "-o", out)
        paired = command("--normal", case.normal, "--json", fit, "--threads", 1)
        yield bench.warm_row(FEATURE, name, paired, floor)
        options = {"normal": case.normal, "reference": case.reference, "output": out, "threads": 1}
        yield bench.row(FEATURE, name, library("somatic", case.tumour, **options), floor)
        yield _errors(case, out, "with the normal")
        for key in ("purity", "tumour_in_normal", "contamination"):
            yield Figure(FEATURE, name, key, json.loads(fit.read_text())[key])
        if case.germline.exists():
            bench.measure(command())
            yield _errors(case, out, "alone")
            bench.measure(command("--known", _population(case, bench.scratch / "known.vcf")))
            yield _errors(case, out, "alone, with a population")


def _simulated(bench: Bench) -> list[Case]:
    lengths = [50_000] if bench.quick else [100_000, 5_000_000]
    return [
        Case(bench.generated(f"tumour-{length}", partial(simulate_tumour, length=length)))
        for length in lengths
    ]


def _errors(case: Case, calls: Path, how: str) -> Figure:
    true, called = (set(passing_alleles(case, path, calls.parent)) for path in (case.truth, calls))
    errors = f"{len(true - called)} + {len(called - true)}"
    return Figure(FEATURE, case.folder.name, f"missed + false of {len(true)}, {how}", errors)


def _population(case: Case, path: Path) -> Path:
    lines = ["##fileformat=VCFv4.2", '##INFO=<ID=AF,Number=A,Type=Float,Description="">']
    lines.append("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO")
    with pysam.VariantFile(case.germline) as records:
        for number, record in enumerate(records):
            for alt in record.alts if number % _UNLISTED else ():
                site = record.chrom, record.pos, ".", record.ref, alt, ".", ".", f"AF={_FREQUENCY}"
                lines.append("\t".join(map(str, site)))
    path.write_text("\n".join(lines) + "\n")
    return path
