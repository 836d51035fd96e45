"""Genotype a cohort from its samples' gVCFs, with no reads.

Make each gVCF once with call --gvcf, and join them all again whenever the cohort grows.
"""

import argparse
import sys

from allelic.cli.reading import add_cluster_arguments, run_job

EXAMPLE = """\
  allelic join *.g.vcf.gz -f ref.fa -o cohort.vcf.gz
  allelic join -b gvcfs.txt -f ref.fa -r chr20 -o cohort.bcf"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("input").add_argument
    add("reads", nargs="*", metavar="GVCF", help="one for each sample")
    add("-b", "--gvcf-list", dest="bam_list", metavar="FILE", help="more of them, one path a line")
    add("-f", "--fasta-ref", dest="reference", metavar="FASTA", required=True, help="the reference")
    add("-r", "--regions", action="append", metavar="REGIONS", help="as chr1:1000-2000,chr2")
    add("-R", "--regions-file", metavar="BED", help="regions from a file")
    add("--threads", type=int, metavar="N", help="default: the cores that this process may use")

    add = parser.add_argument_group("output").add_argument
    add(
        "-o", "--output", default="-", metavar="FILE", help=".vcf, .vcf.gz or .bcf; default: stdout"
    )
    add("--json", metavar="FILE", help="write each sample's counts, and the relatives")
    add("--snvs-only", action="store_true", help="leave out indels")

    add = parser.add_argument_group("model").add_argument
    add("--ploidy", metavar="N|BUILD|FILE", help="as in call; default: that of each gVCF")
    add("--sex", metavar="M|F|FILE", help="for a --ploidy that depends on it; a table or PED file")
    add("--pedigree", metavar="PED", help="genotype relatives together, and find new mutations")
    add("--groups", metavar="FILE", help="each sample's population, for its prior")
    add(
        "--no-population-prior",
        dest="population_prior",
        action="store_false",
        help="genotype each sample on its own likelihoods alone",
    )
    add_cluster_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from allelic.calling.join.job import join
    from allelic.calling.report.summary import describe_calls, first_notes

    summary = run_job("Joining", join, args)
    notes = (f"note   {note}" for note in first_notes(summary.notes))
    print(describe_calls(summary.statistics), *notes, sep="\n", file=sys.stderr)
