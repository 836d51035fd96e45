"""Allele frequencies at each site of a VCF or BCF."""

import operator
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import polars as pl

from allelic.files.output import StrPath, check_outputs
from allelic.files.table_writer import dialect_of, format_rows, open_output
from allelic.files.variant_batches import RecordError, Variants
from allelic.files.variants import VariantReader
from allelic.genetics.groups import Groups, read_groups
from allelic.sites.estimates import Members, estimate_sites
from allelic.sites.evidence import FIELDS, PROBLEMS
from allelic.sites.table import SCHEMA, site_table, table_text
from allelic.workers import Threads, usable_cores

EVERYONE = "all"
MOST_THREADS = 8  # more would only hold more of the file in memory


def site_freq(
    path: StrPath,
    *,
    groups: Groups | None = None,
    output: StrPath | None = None,
    threads: int | None = None,
) -> pl.DataFrame | None:
    """Estimate frequencies from PL or GL, else from GT: a row per site, group and ALT allele.

    ``groups`` is a table of samples and populations, or a mapping between them. The rows are
    returned, or else streamed to ``output``. ``-`` is standard input or output.
    """
    check_outputs([output], [path, None if isinstance(groups, Mapping) else groups])
    with Threads(min(usable_cores() if threads is None else threads, MOST_THREADS)) as pool:
        # htslib waits for a pipe without heeding Ctrl-C, so the main thread leaves it the reading.
        reader = pool.run(partial(VariantReader, path, FIELDS))
        chunks = iter(partial(pool.run, partial(next, reader.chunks(), None)), None)
        names, members = _members(reader.samples, groups)

        def table(decode: Callable[[], Variants]) -> pl.DataFrame:
            variants = decode()
            try:
                estimates = estimate_sites(variants.sites, variants.fields, members)
            except RecordError as error:
                problem, number, sample = error.args
                name = reader.samples[sample] if reader.samples else ""
                raise reader.error(number, PROBLEMS[problem].format(name)) from None
            return site_table(variants, names, estimates)

        if output is None:
            return pl.concat([SCHEMA.to_frame(), *pool.map(operator.call, table, chunks)])
        dialect = dialect_of(output)
        with open_output(output) as file:
            file.write(format_rows([SCHEMA.names()], dialect))
            file.writelines(
                pool.map(lambda make, chunk: table_text(make(chunk), dialect), table, chunks)
            )
    return None


def _members(samples: list[str], groups: Groups | None) -> tuple[list[str], Members]:
    """The groups' names, in the order of their first samples, and their samples."""
    if groups is None:
        return [EVERYONE], Members(np.arange(len(samples)), np.array([0, len(samples)]))
    numbers: dict[str, int] = {}
    group = [
        numbers.setdefault(name, len(numbers)) for name in read_groups(groups, samples).values()
    ]
    bounds = np.cumsum([0, *np.bincount(group)])
    return list(numbers), Members(np.argsort(group, kind="stable"), bounds)
