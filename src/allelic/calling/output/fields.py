"""The VCF's fields: their header lines, and the text that goes around their values."""

import math
from functools import lru_cache

import numpy as np

from allelic.files.vcf import definition
from allelic.jit.compiled import Array
from allelic.reads.spans import CONTIG_SHIFT

PHRED = 10 / math.log(10)
TOP_GQ, TOP_PL = 99, 2550
FORMAT, COHORT_FORMAT = "\tGT:GQ:DP:AD:ADF:ADR:PL:PS", ":GP:DS"

_ALWAYS = (
    'FILTER=<ID=LowGQ,Description="The genotype is more likely wrong than right">',
    'FILTER=<ID=LowComplexity,Description="Under 1,000 or more reads that are mostly one base">',
    definition("INFO", "DP", 1, "Integer", "Fragments over the site, in all samples"),
    definition("INFO", "AC", "A", "Integer", "Copies of each allele in the called genotypes"),
    definition("INFO", "AN", 1, "Integer", "Alleles in the called genotypes"),
    definition("FORMAT", "GT", 1, "String", "Genotype"),
    definition("FORMAT", "GQ", 1, "Integer", "Phred-scaled chance that the genotype is wrong"),
    definition("FORMAT", "DP", 1, "Integer", "Fragments over the site; overlapping mates are one"),
    definition("FORMAT", "AD", "R", "Integer", "Fragments that favour each allele"),
    definition("FORMAT", "ADF", "R", "Integer", "Those on the forward strand"),
    definition("FORMAT", "ADR", "R", "Integer", "Those on the reverse strand"),
    definition("FORMAT", "PL", "G", "Integer", "Phred-scaled genotype likelihoods, without priors"),
    definition("FORMAT", "PS", 1, "Integer", "Phase set: the position of its first heterozygote"),
)
_IN_COHORTS = (
    definition("INFO", "AF", "A", "Float", "Maximum-likelihood allele frequency"),
    definition("FORMAT", "GP", "G", "Float", "Posterior probability of each genotype"),
    definition("FORMAT", "DS", "A", "Float", "Expected copies of each allele"),
)
_IN_GVCF = (
    'ALT=<ID=NON_REF,Description="Any allele not listed">',
    definition("INFO", "END", 1, "Integer", "Last position of a reference block"),
    definition("FORMAT", "MIN_DP", 1, "Integer", "Lowest depth in a reference block"),
)


def definitions(*, cohort: bool, gvcf: bool) -> tuple[str, ...]:
    return _ALWAYS + _IN_COHORTS * cohort + _IN_GVCF * gvcf


def contig_names(keys: Array, contigs: tuple[str, ...]) -> tuple[Array, Array]:
    """The text of some contigs' names, and where each key's contig starts and ends in it."""
    numbers, of_key = np.unique(keys >> CONTIG_SHIFT, return_inverse=True)
    names = [contigs[number].encode() for number in numbers.tolist()]
    ends = np.cumsum([0, *map(len, names)])
    spans = np.column_stack([ends[of_key], ends[of_key + 1]])
    return np.frombuffer(b"".join(names), np.uint8), spans


@lru_cache(maxsize=64)
def without_reads(alleles: int, ploidy: tuple[int, ...]) -> bytes:
    """A record from QUAL on, where no sample has a read."""
    cohort, zeros = len(ploidy) > 1, ",".join("0" * alleles)
    text = (
        f"\t.\tPASS\tDP=0{f';AC={zeros[2:]}' * (alleles > 1)};AN=0{FORMAT}{COHORT_FORMAT * cohort}"
    )
    for copies in ploidy:
        genotype = "/".join("." * max(copies, 1))
        phreds = ",".join("0" * math.comb(alleles + copies - 1, copies)) if copies else "."
        text += f"\t{genotype}:.:0:{zeros}:{zeros}:{zeros}:{phreds}:.{':.:.' * cohort}"
    return f"{text}\n".encode()
