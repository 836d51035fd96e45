"""Small VCFs for the tests."""

import numpy as np
import pysam.bcftools

from tests.sites import twin

HEADER = """\
##fileformat=VCFv4.2
##contig=<ID=other>
##contig=<ID=1>
##INFO=<ID=DP,Number=1,Type=Integer,Description="Depth, ID=PL">
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="">
##FORMAT=<ID=PL,Number=G,Type=Integer,Description="">
##FORMAT=<ID=GL,Number=G,Type=Float,Description="">
##FORMAT=<ID=GP,Number=G,Type=Float,Description="">
##FORMAT=<ID=DS,Number=A,Type=Float,Description="">
##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="">
##FORMAT=<ID=AD,Number=R,Type=Integer,Description="">
##INFO=<ID=END,Number=1,Type=Integer,Description="">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"""


def vcf_text(*records):
    """Each record is ``"ALT FORMAT sample sample ..."``. Samples are named s1, s2 and so on."""
    lines = [HEADER + "\t".join(f"s{n}" for n in range(1, len(records[0].split()) - 1))]
    for position, record in enumerate(records, 1):
        alt, *rest = record.split()
        lines.append("\t".join(["1", str(position), ".", "A", alt, ".", ".", ".", *rest]))
    return "\n".join(lines) + "\n"


def write(folder, text, kind="v"):
    """The text in one of bcftools' formats: v, z, u or b."""
    plain, path = folder / "plain.vcf", folder / f"converted.{kind}"
    plain.write_text(text)
    if kind == "v":
        return plain
    pysam.bcftools.view(f"-O{kind}", "-o", str(path), str(plain), catch_stdout=False)
    return path


def simulated(rng, frequencies, ploidy, **options):
    """A record of PLs, and the likelihoods that they stand for."""
    alleles = len(frequencies)
    likelihoods = twin.sequence(rng, frequencies, ploidy, **options)
    phred = np.rint(-10 * np.log10(np.maximum(likelihoods, 1e-99))).astype(int)
    sizes = {copies: len(twin.genotypes(alleles, copies)) for copies in set(ploidy)}
    fields = (",".join(map(str, row[: sizes[n]])) for row, n in zip(phred, ploidy, strict=True))
    return f"{','.join('CGT'[: alleles - 1])} PL {' '.join(fields)}", 10 ** (-phred / 10)
