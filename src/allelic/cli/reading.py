"""The options and the progress display that the commands on reads and gVCFs share."""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from inspect import signature
from typing import Any

Group = argparse._ArgumentGroup


def add_read_arguments(parser: argparse.ArgumentParser) -> Group:
    """Add the inputs, and return their group. Option names are those of bcftools."""
    group = parser.add_argument_group("input")
    add = group.add_argument
    add("reads", nargs="*", metavar="READS", help="sorted BAM, CRAM or SAM files; - for a pipe")
    add("-b", "--bam-list", metavar="FILE", help="more of them, one path a line")
    add_genome_arguments(group)
    add("-q", "--min-MQ", dest="min_mapq", type=int, metavar="N", help="drop reads of lower MAPQ")
    add("-Q", "--min-BQ", dest="min_base_quality", type=int, metavar="N", help="skip poorer bases")
    return group


def add_genome_arguments(group: Group) -> None:
    add = group.add_argument
    add("-f", "--fasta-ref", dest="reference", metavar="FASTA", required=True, help="the reference")
    add("-r", "--regions", action="append", metavar="REGIONS", help="as chr1:1000-2000,chr2")
    add("-R", "--regions-file", metavar="BED", help="regions from a file")
    add("--threads", type=int, metavar="N", help="default: the cores that this process may use")


def add_primer_argument(group: Group) -> None:
    group.add_argument(
        "--primers", metavar="BED", help="amplicon primers, whose bases are no evidence"
    )


def add_output_arguments(parser: argparse.ArgumentParser, *, in_json: str) -> Group:
    group = parser.add_argument_group("output")
    add = group.add_argument
    add(
        "-o", "--output", default="-", metavar="FILE", help=".vcf, .vcf.gz or .bcf; default: stdout"
    )
    add("--json", metavar="FILE", help=f"write {in_json}")
    return group


def add_report_arguments(group: Group) -> None:
    add = group.add_argument
    add("--report", metavar="HTML", help="write a report on the fit and the calls")
    add("--plots", metavar="DIR", help="write the report's figures as SVG files")
    add(
        "--explain",
        metavar="SITE",
        help="in place of calling, say why chr1:1000 is or is not called",
    )


def add_cohort_arguments(parser: argparse.ArgumentParser, *, ploidy: str, sex: str) -> Group:
    """Add what shapes the priors. The keywords say what a command does without those options."""
    group = parser.add_argument_group("model")
    add, choices = group.add_argument, "1 to 16, pool, GRCh37, GRCh38 or a table"
    add("--ploidy", metavar="N|BUILD|FILE", help=f"{choices}; default: {ploidy}")
    add("--sex", metavar="M|F|FILE", help=f"for --ploidy; default: {sex}")
    add("--pedigree", metavar="PED", help="genotype relatives together, and find new mutations")
    add("--groups", metavar="FILE", help="each sample's population, for its prior")
    add(
        "--no-population-prior",
        dest="population_prior",
        action="store_false",
        help="genotype each sample on its own evidence alone",
    )
    return group


def read_names(args: argparse.Namespace) -> list[str]:
    from allelic.files.inputs import read_file_list

    return [*args.reads, *(read_file_list(args.bam_list) if args.bam_list else [])]


def keywords_of(function: Callable[..., object], args: argparse.Namespace) -> dict[str, Any]:
    """The options that were given, of those that a function takes."""
    parameters = signature(function).parameters.values()
    names = [each.name for each in parameters if each.kind == each.KEYWORD_ONLY]
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def add_cluster_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("cluster").add_argument
    add("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's workers")


def run_job(label: str, job: Callable[..., Any], args: argparse.Namespace) -> Any:
    """Run a job on the files and options that were given, with a bar and on any cluster."""
    from allelic.files.output import check_outputs
    from allelic.workers import dask_client

    options = keywords_of(job, args)
    outputs = (options.get(name) for name in ("output", "save_model", "json", "report"))
    check_outputs(outputs, [args.bam_list])
    with (
        progress_display(label, args) as progress,
        dask_client(args.scheduler) if args.scheduler else nullcontext() as client,
    ):
        summary = job(read_names(args), **options, executor=client, progress=progress)
    sys.stdout.flush()
    return summary


def print_explanation(explain: Callable[..., str], args: argparse.Namespace) -> None:
    with progress_display("Calling", args):
        print(explain(read_names(args), args.explain, **keywords_of(explain, args)))


@contextmanager
def progress_display(
    label: str, args: argparse.Namespace
) -> Iterator[Callable[[int, int], object] | None]:
    """Yield a callback that moves a bar, if standard error is a terminal. Says when it compiles."""
    from allelic.jit.cache import on_first_compile

    on_first_compile(lambda: _compile(args.command_line[1], args.threads))
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _compile(command: str, threads: int | None) -> None:
    from allelic.jit.ahead import compile_for_run
    from allelic.workers import thread_count, usable_cores

    print(
        "allelic: compiling for this machine, which takes up to a minute; later runs skip this",
        file=sys.stderr,
    )
    compile_for_run(command, min(thread_count(threads), usable_cores()))
