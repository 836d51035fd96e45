"""A VCF as a set of alleles, for truths that have fractions in place of genotypes."""

from pathlib import Path

import numpy as np
import pysam
import pysam.bcftools

from allelic.simulate import Case
from benchmarks.score import read_confident

Allele = tuple[str, int, str, str]


def passing_alleles(case: Case, path: Path, scratch: Path) -> dict[Allele, pysam.VariantRecord]:
    """Those inside the confident regions, in their one normal form, and each SNV on its own."""
    normal, bounds = scratch / "normal.vcf", read_confident(case.confident)
    options = "-m-", "-f", case.reference, "-o", normal, path
    pysam.bcftools.norm(*map(str, options), catch_stdout=False)
    found = {}
    with pysam.VariantFile(normal) as records:
        for record in records:
            is_confident = np.searchsorted(bounds.get(record.chrom, []), record.start, "right") % 2
            if set(record.filter) <= {"PASS"} and is_confident:
                ref, alt = record.alleles
                pieces = zip(ref, alt, strict=True) if len(ref) == len(alt) else [(ref, alt)]
                for position, (before, after) in enumerate(pieces, record.pos):
                    if before != after:
                        found[record.chrom, position, before, after] = record
    return found
