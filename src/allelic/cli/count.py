"""Count the reference base and the commonest other base at each site.

By default there is a row wherever some base differs from the reference. The
counts are those of samtools mpileup -A -B -d 0 -q 1 -Q 13, and allelic genotype
reads the table.
"""

import argparse
import sys

from allelic.cli.reading import add_read_arguments, progress_display, read_names

EXAMPLE = """\
  allelic count reads.bam -f ref.fa -o counts.tsv
  allelic count reads.bam -f ref.fa | allelic genotype - -o calls.tsv"""
_KEYWORDS = (
    *("reference", "regions", "regions_file", "sites", "all_sites"),
    *("min_mapq", "min_base_quality", "threads"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_read_arguments(parser)

    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", default="-", metavar="FILE", help=".tsv, .csv or .gz; default: stdout")
    add("--sites", metavar="VCF|BED", help="a row for each of these sites, even with no reads")
    add("--all", dest="all_sites", action="store_true", help="a row for every covered base")


def run(args: argparse.Namespace) -> None:
    from allelic.counting.job import count
    from allelic.files.output import check_outputs
    from allelic.reads.fates import describe_reads

    given = {name: getattr(args, name) for name in _KEYWORDS}
    options = {name: value for name, value in given.items() if value is not None}
    check_outputs([args.output], [args.bam_list])
    with progress_display("Counting", args) as progress:
        summary = count(read_names(args), output=args.output, progress=progress, **options)
    sys.stdout.flush()
    print(f"reads  {describe_reads(summary.fates)}\nrows   {summary.rows:,}", file=sys.stderr)
