"""Call SNVs and indels in one sample or a cohort.

Error rates and priors are fitted to each sample, so there are no presets, and the
PASS records need no filtering.
"""

import argparse
import sys

from allelic.cli.reading import (
    add_cluster_arguments,
    add_cohort_arguments,
    add_output_arguments,
    add_primer_argument,
    add_read_arguments,
    add_report_arguments,
    print_explanation,
    run_job,
)

EXAMPLE = """\
  allelic call reads.bam -f ref.fa -o calls.vcf.gz
  allelic call -b cohort.txt -f ref.fa -r chr20 -o cohort.bcf
  allelic call child.bam father.bam mother.bam -f ref.fa --pedigree trio.ped -o trio.vcf.gz"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_primer_argument(add_read_arguments(parser))

    output = add_output_arguments(parser, in_json="the summary; MultiQC shows one named *_mqc.json")
    add = output.add_argument
    add("--sites", metavar="VCF", help="write exactly these sites, with these alleles")
    add("--gvcf", action="store_true", help="add reference blocks")
    add("--snvs-only", action="store_true", help="leave out indels")
    add("--consensus", metavar="FASTA", help="write each sample's sequence, with N where unsure")
    add_report_arguments(output)

    add = add_cohort_arguments(parser, ploidy="2", sex="as the reads of X and Y show").add_argument
    add("--save-model", metavar="JSON", help="write the fitted model")
    add("--model", metavar="JSON", help="apply a saved model in place of fitting one")
    add_cluster_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from allelic.calling.job import call
    from allelic.calling.report.summary import describe_run

    if args.explain:
        from allelic.calling.explain import explain

        print_explanation(explain, args)
        return
    summary = run_job("Calling", call, args)
    text = describe_run(summary.samples, summary.model, summary.statistics, summary.checks)
    print(text, file=sys.stderr)
