"""``call --ploidy pool``, beside ``samtools mpileup`` piped into ``ivar variants``."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from allelic.simulate import Case
from benchmarks import cases
from benchmarks.alleles import passing_alleles
from benchmarks.harness import Bench, Figure, Row, library, pipe, shell

FEATURE = "call --ploidy pool"


def rows(bench: Bench) -> Iterator[Row | Figure]:
    out = bench.scratch / "pool.vcf.gz"
    given = [case for case in map(Case, bench.cases) if case.reads.exists() and cases.is_pool(case)]
    for case in given or [cases.simulated(bench, "pool", length=30_000, depth=3000, ploidy=1)]:
        pileup = shell("samtools", "mpileup", "-aa", "-A", "-B", "-d0", "-Q0", case.reads)
        variants = shell("ivar", "variants", "-p", bench.scratch / "ivar", "-r", case.reference)
        peer, name = bench.peer("iVar", pipe(pileup, variants)), cases.label(case)
        yield bench.warm_row(FEATURE, name, cases.our_call(case, out, "--ploidy", "pool"), peer)
        options = {"reference": case.reference, "output": out, "ploidy": "pool", "threads": 1}
        yield bench.row(FEATURE, name, library("call", case.reads, **options), peer)
        if given:
            yield from _accuracy(case, out, bench.scratch)


def _accuracy(case: Case, calls: Path, scratch: Path) -> Iterator[Figure]:
    true, called = (passing_alleles(case, path, scratch) for path in (case.truth, calls))
    errors = f"{len(true.keys() - called.keys())} + {len(called.keys() - true.keys())}"
    yield Figure(FEATURE, case.folder.name, f"missed + false, of {len(true)} alleles", errors)
    covered = [
        np.ravel(called[allele].samples[0]["AF_LOW"])[0]
        <= np.ravel(true[allele].info["VAF"])[0]
        <= np.ravel(called[allele].samples[0]["AF_HIGH"])[0]
        for allele in true.keys() & called.keys()
    ]
    if covered:
        share = f"{np.mean(covered):.1%}"
        yield Figure(FEATURE, case.folder.name, "intervals that hold the true fraction", share)
