"""Call the mutations of a tumour, against its normal or alone.

The rate of mutations, their fractions, damage, contamination and tumour in the normal
are fitted to each pair, so the PASS records need no filtering.
"""

import argparse
import sys
from contextlib import nullcontext

from allelic.cli.reading import add_read_arguments, keywords_of, progress_display, read_names

EXAMPLE = """\
  allelic somatic tumour.bam --normal normal.bam -f ref.fa -o somatic.vcf.gz
  allelic somatic tumour.bam --known gnomad.vcf.gz -f ref.fa -o somatic.vcf.gz"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = add_read_arguments(parser).add_argument
    add(
        "--normal",
        action="append",
        metavar="READS",
        help="the normal's reads; repeat for more files",
    )
    add("--primers", metavar="BED", help="amplicon primers, whose bases are no evidence")

    add = parser.add_argument_group("output").add_argument
    add(
        "-o", "--output", default="-", metavar="FILE", help=".vcf, .vcf.gz or .bcf; default: stdout"
    )
    add("--json", metavar="FILE", help="write purity, contamination, the spectrum and the counts")
    add("--report", metavar="HTML", help="write a report on the fit and the calls")
    add("--plots", metavar="DIR", help="write the report's figures as SVG files")
    add(
        "--explain",
        metavar="SITE",
        help="in place of calling, say why chr1:1000 is or is not called",
    )

    add = parser.add_argument_group("model").add_argument
    add("--known", metavar="VCF", help="a population's alleles, with INFO/AF")
    add("--contamination", type=float, metavar="SHARE", help="of another person; default: fitted")

    add = parser.add_argument_group("cluster").add_argument
    add("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's workers")


def run(args: argparse.Namespace) -> None:
    from allelic.calling.somatic.job import somatic
    from allelic.files.output import check_outputs
    from allelic.workers import dask_client

    check_outputs([args.output, args.json, args.report], [args.bam_list])
    with progress_display("Calling") as progress:
        if args.explain:
            from allelic.calling.somatic.explain import explain_somatic as explain

            print(explain(read_names(args), args.explain, **keywords_of(explain, args)))
            return
        with dask_client(args.scheduler) if args.scheduler else nullcontext() as client:
            options = keywords_of(somatic, args)
            options.update(executor=client, progress=progress)
            summary = somatic(read_names(args), **options)
    sys.stdout.flush()
    print(summary, file=sys.stderr)
