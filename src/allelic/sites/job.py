"""Allele frequencies at each site of a VCF or BCF."""

import io
import operator
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl

from allelic.errors import AllelicError
from allelic.files.output import StrPath, check_outputs
from allelic.files.table_writer import dialect_of, format_rows, open_output
from allelic.files.variant_stream import Mapper, pieces
from allelic.genetics.groups import UNGROUPED, read_groups
from allelic.sites.estimates import estimate_sites
from allelic.sites.table import SCHEMA, site_table, table_text
from allelic.sites.variant_patterns import Members
from allelic.sites.variant_reader import Chunk, VariantReader
from allelic.workers import Threads, usable_cores

Groups = StrPath | Mapping[str, str] | None
EVERYONE = "all"
MOST_THREADS = 8  # more would only hold more of the file in memory


def site_freq(
    path: StrPath,
    *,
    groups: Groups = None,
    output: StrPath | None = None,
    threads: int | None = None,
) -> pl.DataFrame | None:
    """Estimate frequencies from PL or GL, else from GT: a row per site, group and ALT allele.

    ``groups`` is a table of samples and populations, or a mapping between them. The rows are
    returned, or else streamed to ``output``. ``-`` is standard input or output.
    """
    check_outputs([output], [path, None if isinstance(groups, Mapping) else groups])
    with _opened(path, threads) as (reader, map_):
        names, members = _members(reader.samples, groups)

        def table(chunk: Chunk) -> pl.DataFrame:
            sites, decoded = reader.decode(chunk, members)
            estimates = estimate_sites(decoded.data, decoded.most_genotypes)
            return site_table(sites, names, decoded.data.alleles, estimates)

        if output is None:
            return pl.concat([SCHEMA.to_frame(), *map_(table, reader.chunks())])
        dialect = dialect_of(output)
        with open_output(output) as file:
            file.write(format_rows([SCHEMA.names()], dialect))
            for text in map_(lambda chunk: table_text(table(chunk), dialect), reader.chunks()):
                file.write(text)
    return None


@contextmanager
def _opened(path: StrPath, count: int | None) -> Iterator[tuple[VariantReader, Mapper]]:
    with ExitStack() as stack:
        file = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
        name = "standard input" if path == "-" else os.fspath(path)
        threads = stack.enter_context(
            Threads(min(usable_cores() if count is None else count, MOST_THREADS))
        )
        map_: Mapper = partial(threads.map, operator.call)
        yield VariantReader(pieces(cast(io.BufferedReader, file), name, map_), name), map_


def _members(samples: list[str], groups: Groups) -> tuple[list[str], Members]:
    """The groups' names, in the order of their first samples, and their samples."""
    if groups is None:
        return [EVERYONE], Members(
            np.arange(len(samples), dtype=np.uint32), np.array([0, len(samples)])
        )
    if not isinstance(groups, Mapping):
        groups = read_groups(groups, samples)
    elif not groups.keys() & set(samples):
        raise AllelicError("the groups name none of the samples")
    numbers: dict[str, int] = {}
    group = [numbers.setdefault(str(groups.get(name, UNGROUPED)), len(numbers)) for name in samples]
    bounds = np.cumsum([0, *np.bincount(group)])
    return list(numbers), Members(np.argsort(group, kind="stable").astype(np.uint32), bounds)
