"""Estimate haplotype frequencies from unphased typings at several loci, such as HLA.

The table has a row for each person, and either two columns for each locus (A_1, A_2, B_1, ...) or
GL strings. Loci may be missing, and typings ambiguous, as in A*01:01/A*01:02.
"""

import argparse
import sys

EXAMPLE = """\
  allelic freq haplotypes donors.csv -o haplotypes.csv --json fit.json --report report.html
  allelic freq haplotypes donors.csv --loci A,B,DRB1 --by ancestry --pairs pairs.csv"""


# fmt: off
def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="TABLE", help="CSV, TSV or xlsx; - for standard input")

    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", metavar="FILE",
        help="write the frequencies: CSV for .csv, else TSV; - to print")
    add("--pairs", metavar="FILE", help="write each person's likely pairs of haplotypes")
    add("--json", metavar="FILE", help="write the frequencies and tests, an object per population")
    add("--report", metavar="FILE", help="write a self-contained HTML report")

    add = parser.add_argument_group("reading").add_argument
    add("--loci", default=(), metavar="A,B,...", help="which, and in what order (default: all)")
    add("--by", metavar="COLUMN", help="each person's population")
    add("--fields", type=int, metavar="N", help="cut allele names to N fields; 2 gives A*01:01")
    add("--lone-allele", choices=["untyped", "homozygous"],
        help="what one allele with a blank beside it means (default: the other is untyped)")

    add = parser.add_argument_group("the fit").add_argument
    add("--starts", type=int, metavar="N", help="of EM (default: 2 to 100, more for less data)")
    add("--seed", type=int, default=1, help="of the starts (default: %(default)s)")
# fmt: on


def run(args: argparse.Namespace) -> None:
    from allelic.phenotypes.haplotypes.job import haplotypes
    from allelic.phenotypes.haplotypes.summary import as_text, printable

    ours = ("run", "flags", "command_line")
    study = haplotypes(**{name: value for name, value in vars(args).items() if name not in ours})
    if "-" not in (args.output, args.pairs, args.json):
        print(as_text(study), flush=True)
    for remark in study.remarks:
        print(f"allelic: {printable(remark)}", file=sys.stderr)
