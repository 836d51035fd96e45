"""The bcftools that pysam bundles, as a program. Name the output with ``-o``."""

import sys

import pysam.bcftools

if __name__ == "__main__":
    getattr(pysam.bcftools, sys.argv[1])(*sys.argv[2:], catch_stdout=False)
