"""The command line: picks a command, runs it, and turns failures into exit codes.

A command is a module with ``add_arguments(parser)``, ``run(args)`` and an ``EXAMPLE``. It imports
its job inside ``run``, so that ``--help`` loads nothing heavy.
"""

import argparse
import gc
import os
import re
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from allelic import __version__
from allelic.errors import AllelicError, AllelicWarning, UsageError

COMMANDS = {
    "call": "call SNVs and indels from aligned reads",
    "somatic": "call the mutations of a tumour",
    "join": "genotype a cohort from its samples' gVCFs",
    "count": "count the alleles in aligned reads",
    "genotype": "call SNVs from an allele-count table",
    "freq": "estimate allele frequencies from phenotypes or genotype likelihoods",
    "freq haplotypes": "estimate haplotype frequencies from typings at several loci",
    "compile": "compile all the code now, for an image or a cluster",
}
BAD_INPUT, BAD_USAGE, INTERRUPTED, CLOSED_PIPE = 1, 2, 130, 141


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="allelic",
        description="Variant calls, genotypes and allele frequencies by maximum likelihood.",
        epilog="example:\n  allelic call reads.bam -f ref.fa -o calls.vcf.gz",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"allelic {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    chosen = [name for name in COMMANDS if name.split() == list(words[: len(name.split())])]
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, formatter_class=parser.formatter_class)
        if [name] == chosen[-1:]:
            module = import_module(f"allelic.cli.{name.split()[-1]}")
            command.description, command.epilog = module.__doc__, f"example:\n{module.EXAMPLE}"
            command.set_defaults(run=module.run, command_line=["allelic", *words])
            module.add_arguments(command)
            command.set_defaults(flags=_flags(command))
            return command.parse_intermixed_args(words[len(name.split()) :])
    return parser.parse_args(words)


def _flags(command: argparse.ArgumentParser) -> dict[str, str]:
    """Each keyword of the library, and the flag that stands for it."""
    return {act.dest: act.option_strings[-1] for act in command._actions if act.option_strings}


def with_flags(message: str, args: argparse.Namespace) -> str:
    """The message with its keywords, which stand in backticks, spelled as this command's flags."""
    return re.sub(r"`(\w+)`", lambda keyword: args.flags.get(keyword[1], keyword[0]), message)


def main(words: Sequence[str]) -> int:
    """Run one command in this process and return its exit code."""
    args = parse(words)
    try:
        with warnings.catch_warnings(action="always", category=AllelicWarning):
            warnings.showwarning = lambda message, *_, **__: print(
                f"allelic: {with_flags(str(message), args)}", file=sys.stderr
            )
            args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        return CLOSED_PIPE
    except KeyboardInterrupt:
        return INTERRUPTED
    except AllelicError as error:
        print(f"allelic: {with_flags(str(error), args)}", file=sys.stderr)
        return BAD_USAGE if isinstance(error, UsageError) else BAD_INPUT
    except MemoryError:
        print("allelic: out of memory; fewer --threads need less", file=sys.stderr)
        return BAD_INPUT
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"allelic: {where}{error.strerror or error}", file=sys.stderr)
        return BAD_INPUT
    return 0


def run() -> None:
    """The ``allelic`` program."""
    # No matrix here is large enough to repay the start-up of BLAS threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A scheduler's SIGTERM and a closed terminal unwind like Ctrl-C, which removes temporary files.
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) != signal.SIG_IGN:  # as under nohup
            signal.signal(stop, signal.default_int_handler)
    gc.set_threshold(100_000)  # or a fifth of the start-up goes on scanning what imports create
    code = main(sys.argv[1:])
    # Every file is closed. Python's own exit would wait for any busy thread, then free each object.
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(code)
