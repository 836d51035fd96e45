"""Call the mutations of a tumour, against its normal or alone.

The rate of mutations, their fractions, damage, contamination and tumour in the normal
are fitted to each pair, so the PASS records need no filtering.
"""

import argparse
import sys

from allelic.cli.reading import (
    add_cluster_arguments,
    add_output_arguments,
    add_primer_argument,
    add_read_arguments,
    add_report_arguments,
    print_explanation,
    run_job,
)

EXAMPLE = """\
  allelic somatic tumour.bam --normal normal.bam -f ref.fa -o somatic.vcf.gz
  allelic somatic tumour.bam --known gnomad.vcf.gz -f ref.fa -o somatic.vcf.gz"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs = add_read_arguments(parser)
    add = inputs.add_argument
    add(
        "--normal",
        action="append",
        metavar="READS",
        help="the normal's reads; repeat for more files",
    )
    add_primer_argument(inputs)

    in_json = "purity, contamination, the spectrum and the counts"
    add_report_arguments(add_output_arguments(parser, in_json=in_json))

    add = parser.add_argument_group("model").add_argument
    add("--known", metavar="VCF", help="a population's alleles, with INFO/AF")
    add("--contamination", type=float, metavar="SHARE", help="of another person; default: fitted")
    add_cluster_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from allelic.calling.somatic.job import somatic

    if args.explain:
        from allelic.calling.somatic.explain import explain_somatic

        print_explanation(explain_somatic, args)
        return
    print(run_job("Calling", somatic, args), file=sys.stderr)
