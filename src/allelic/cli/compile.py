"""Compile every command's code now, for a container image or a cluster.

It is kept inside the installation if that can be written, so that every user finds it,
and otherwise in this user's cache.
"""

import argparse
import os
import sys

EXAMPLE = """\
  allelic compile
  allelic compile --portable"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--portable", action="store_true", help="for any processor of this family; it runs slower")
    add("--threads", type=int, metavar="N", help="default: the cores that this process may use")


def run(args: argparse.Namespace) -> None:
    from allelic.errors import AllelicError
    from allelic.jit.ahead import compile_into, missing
    from allelic.jit.cache import INSTALLED, cache_folder
    from allelic.jit.signatures import jobs
    from allelic.workers import thread_count

    is_ours = os.access(INSTALLED if INSTALLED.exists() else INSTALLED.parent, os.W_OK)
    folder = INSTALLED if is_ours else cache_folder()
    folder.mkdir(exist_ok=True)
    compile_into(folder, jobs(), thread_count(args.threads), portable=args.portable)
    if failed := missing(jobs(), folder, portable=args.portable):
        raise AllelicError(f"{failed} kernels could not be saved in {folder}; is it full?")
    print(f"The compiled code is in {folder}", file=sys.stderr)
