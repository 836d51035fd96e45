"""Call SNVs from a table of allele counts, by fitting a mixture of three genotypes.

The table needs two of the columns refCount, NrefCount and depth. It may be tab-, comma- or
semicolon-separated, gzipped, or an Excel workbook; GATK, TitanCNA, FACETS and MAF tables work too.
Each sample of a table is fitted apart.
"""

import argparse
import sys

from allelic.errors import UsageError
from allelic.mixture.settings import DEFAULTS, FAMILIES, PLOT_DEPTH, THRESHOLD, ByClass

EXAMPLE = """\
  allelic genotype counts.tsv -o calls.tsv --report report.html
  allelic count reads.bam -f ref.fa | allelic genotype -o calls.vcf.gz"""


# fmt: off
def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("counts", nargs="?", default="-", metavar="TABLE",
                        help="the allele counts (default: standard input)")

    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", default="-", metavar="FILE",
        help="the table with calls (.tsv, .csv, either with .gz), or the SNVs (.vcf, .vcf.gz, "
             ".bcf) (default: standard output)")
    add("--posteriors", action="store_true", help="add the genotype and its three probabilities")
    add("--threshold", type=float, default=THRESHOLD, metavar="P",
        help="the probability of AB or BB that makes an SNV (default: %(default)s)")
    add("--sample", metavar="NAME",
        help="the sample's name in a VCF, or the one of several to write (default: the table's)")
    add("--trace", action="store_true", help="print each iteration")
    add("-q", "--quiet", action="store_true", help="do not print the fit")
    add("--json", metavar="FILE", help="write the fit and its course")
    add("--report", metavar="FILE", help="write a self-contained HTML report")
    add("--plots", metavar="DIR", help="write the report's figures as SVG files")
    add("--plot-depth", type=int, default=PLOT_DEPTH, metavar="N",
        help="the depth at which the fitted pmfs are drawn (default: %(default)s)")

    add = parser.add_argument_group("the fit").add_argument
    add("--family", choices=FAMILIES, default=DEFAULTS.family,
        help="auto, the default, is binomial where that fit is sound")
    for name, meaning, default in [
        ("pi", "starting weights", DEFAULTS.pi),
        ("mu", "starting chances of a reference read", DEFAULTS.mu),
        ("alpha", "the Beta prior on mu: alpha", DEFAULTS.priors.alpha),
        ("beta", "the Beta prior on mu: beta", DEFAULTS.priors.beta),
        ("delta", "the Dirichlet prior on pi", DEFAULTS.priors.delta),
    ]:
        add(f"--{name}", type=numbers, default=default, metavar="AA,AB,BB",
            help=f"{meaning} (default: {','.join(map(str, default))})")
    add("--epsilon", type=float, default=DEFAULTS.epsilon, metavar="E",
        help="stop when the log-posterior changes by less (default: %(default)s)")
    add("--max-iterations", type=int, default=DEFAULTS.max_iterations, metavar="N",
        help="stop after this many in any case (default: %(default)s)")
    add("--save-model", metavar="FILE", help="save the model that made the calls")
    add("--model", metavar="FILE", help="apply a saved model, and fit nothing")

    add = parser.add_argument_group("columns with other names").add_argument
    add("--ref-column", metavar="NAME", help="the reference reads")
    add("--alt-column", metavar="NAME", help="the other reads")
    add("--depth-column", metavar="NAME", help="all the reads")
# fmt: on


def numbers(text: str) -> ByClass:
    return tuple(map(float, text.replace(",", " ").split()))


def run(args: argparse.Namespace) -> None:
    if args.counts == "-" and sys.stdin.isatty():
        raise UsageError("name a table of allele counts, or pipe one in")
    from allelic.mixture.job import genotype
    from allelic.mixture.report.text import summary

    ours = ("run", "flags", "command_line", "trace", "quiet")
    result = genotype(**{name: value for name, value in vars(args).items() if name not in ours})
    if not args.quiet:
        calls_on_stdout = args.output in ("-", "/dev/stdout")
        print(summary(result, with_trace=args.trace), file=sys.stderr if calls_on_stdout else None)
