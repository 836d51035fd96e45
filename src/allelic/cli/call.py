"""Call SNVs and indels in one sample or a cohort.

Error rates and priors are fitted to each sample, so there are no presets, and the
PASS records need no filtering.
"""

import argparse
import sys

from allelic.cli.reading import (
    add_cluster_arguments,
    add_read_arguments,
    print_explanation,
    run_job,
)

EXAMPLE = """\
  allelic call reads.bam -f ref.fa -o calls.vcf.gz
  allelic call -b cohort.txt -f ref.fa -r chr20 -o cohort.bcf
  allelic call child.bam father.bam mother.bam -f ref.fa --pedigree trio.ped -o trio.vcf.gz"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = add_read_arguments(parser).add_argument
    add("--primers", metavar="BED", help="amplicon primers, whose bases are no evidence")

    add = parser.add_argument_group("output").add_argument
    add(
        "-o", "--output", default="-", metavar="FILE", help=".vcf, .vcf.gz or .bcf; default: stdout"
    )
    add("--sites", metavar="VCF", help="write exactly these sites, with these alleles")
    add("--gvcf", action="store_true", help="add reference blocks")
    add("--snvs-only", action="store_true", help="leave out indels")
    add("--consensus", metavar="FASTA", help="write each sample's sequence, with N where unsure")
    add("--json", metavar="FILE", help="write the summary; MultiQC shows one named *_mqc.json")
    add("--report", metavar="HTML", help="write a report on the fit and the calls")
    add("--plots", metavar="DIR", help="write the report's figures as SVG files")
    add(
        "--explain",
        metavar="SITE",
        help="in place of calling, say why chr1:1000 is or is not called",
    )

    add = parser.add_argument_group("model").add_argument
    add(
        "--ploidy",
        metavar="N|BUILD|FILE",
        help="1 to 16 (default 2), pool, GRCh37, GRCh38 or a table",
    )
    add("--sex", metavar="M|F|FILE", help="for --ploidy; default: as the reads of X and Y show")
    add("--pedigree", metavar="PED", help="genotype relatives together, and find new mutations")
    add("--groups", metavar="FILE", help="each sample's population, for its prior")
    add(
        "--no-population-prior",
        dest="population_prior",
        action="store_false",
        help="genotype each sample on its own reads alone",
    )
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
