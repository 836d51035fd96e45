"""Genotype a cohort from its samples' gVCFs, with no reads.

Make each gVCF once with call --gvcf, and join them all again whenever the cohort grows.
"""

import argparse
import sys

from allelic.cli.reading import (
    add_cluster_arguments,
    add_cohort_arguments,
    add_genome_arguments,
    add_output_arguments,
    run_job,
)

EXAMPLE = """\
  allelic join *.g.vcf.gz -f ref.fa -o cohort.vcf.gz
  allelic join -b gvcfs.txt -f ref.fa -r chr20 -o cohort.bcf"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs = parser.add_argument_group("input")
    add = inputs.add_argument
    add("reads", nargs="*", metavar="GVCF", help="one for each sample")
    add("-b", "--gvcf-list", dest="bam_list", metavar="FILE", help="more of them, one path a line")
    add_genome_arguments(inputs)

    output = add_output_arguments(parser, in_json="each sample's counts, and the relatives")
    output.add_argument("--snvs-only", action="store_true", help="leave out indels")
    add_cohort_arguments(parser, ploidy="that of each gVCF", sex="as each gVCF's ploidy shows")
    add_cluster_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from allelic.calling.join.job import join
    from allelic.calling.report.summary import describe_calls, first_notes

    summary = run_job("Joining", join, args)
    notes = (f"note   {note}" for note in first_notes(summary.notes))
    print(describe_calls(summary.statistics), *notes, sep="\n", file=sys.stderr)
