"""The table of allele frequencies by site."""

import io
from collections.abc import Sequence

import numpy as np
import polars as pl

from allelic.files.table_writer import Dialect
from allelic.genetics.genotypes import Ints
from allelic.sites.estimates import GL, GT, PL, Estimates
from allelic.sites.variant_reader import SITE_COLUMNS

SCHEMA = pl.Schema(
    {
        **SITE_COLUMNS,
        "group": pl.String(),
        "samples": pl.Int64(),
        "frequency": pl.Float64(),
        "standard_error": pl.Float64(),
        "inbreeding": pl.Float64(),
        "hwe_p": pl.Float64(),
        "source": pl.String(),
    }
)
_SOURCES = [
    "+".join(name for bit, name in ((PL, "PL"), (GL, "GL"), (GT, "GT")) if bits & bit) or None
    for bits in range((PL | GL | GT) + 1)
]


def site_table(
    sites: pl.DataFrame, groups: Sequence[str], alleles: Ints, estimates: Estimates
) -> pl.DataFrame:
    """A row per site, group and ALT allele. A site with no ALT keeps one, at frequency 0."""
    rows = np.maximum(alleles - 1, 1)
    cell = np.repeat(np.arange(len(alleles)), rows)
    alt = np.arange(len(cell)) - (rows.cumsum() - rows)[cell]
    has_alt = alleles[cell] > 1
    allele = (alleles.cumsum() - alleles)[cell] + alt + has_alt
    site, group = np.divmod(cell, len(groups))
    return sites[site].with_columns(
        alt=pl.col("alt").str.split(",").list.get(pl.lit(pl.Series(alt))),
        group=pl.Series(groups, dtype=pl.String).gather(group),
        samples=estimates.samples[cell],
        frequency=pl.Series(estimates.frequencies[allele] * has_alt, nan_to_null=True),
        standard_error=pl.Series(estimates.standard_errors[allele], nan_to_null=True),
        inbreeding=pl.Series(estimates.inbreeding[cell], nan_to_null=True),
        hwe_p=pl.Series(estimates.hwe_p[cell], nan_to_null=True),
        source=pl.Series(_SOURCES).gather(estimates.sources[cell]),
    )


def table_text(table: pl.DataFrame, dialect: Dialect) -> bytes:
    """The rows, with numbers to six significant digits and formulas defused."""
    # Polars would hide a closed pipe or a full disk behind an error of its own.
    text = io.BytesIO()
    table.with_columns(
        pl.col(pl.String).str.replace(f"(?s)({dialect.formula})", "'$1"),
        pl.col("frequency", "standard_error", "hwe_p").round_sig_figs(6),
        pl.col("inbreeding").round(6) + 0.0,  # adding zero drops the sign of -0.0
    ).write_csv(text, separator=dialect.separator, include_header=False)
    return text.getvalue()
