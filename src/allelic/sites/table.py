"""The table of allele frequencies by site."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from allelic.files.table_writer import Dialect, format_frame
from allelic.files.variant_batches import Variants
from allelic.sites.estimates import Estimates
from allelic.sites.evidence import SOURCES

_LABELS = dict.fromkeys(("id", "ref", "alt"), pl.String())
SCHEMA = pl.Schema(
    {
        "chrom": pl.String(),
        "pos": pl.Int64(),
        **_LABELS,
        "group": pl.String(),
        "samples": pl.Int64(),
        "frequency": pl.Float64(),
        "standard_error": pl.Float64(),
        "inbreeding": pl.Float64(),
        "hwe_p": pl.Float64(),
        "source": pl.String(),
    }
)
_SOURCE_NAMES = [
    "+".join(name for bit, name in enumerate(SOURCES) if bits >> bit & 1) or None
    for bits in range(1 << len(SOURCES))
]


def site_table(variants: Variants, groups: Sequence[str], estimates: Estimates) -> pl.DataFrame:
    """A row per site, group and ALT allele. A site with no ALT keeps one, at frequency 0.

    A gVCF's reference blocks have none, and nor has its <NON_REF>.
    """
    sites, labels = variants.sites, _labels(variants)
    is_long = sites["length"] > labels["ref"].str.len_bytes().to_numpy()
    is_block = (estimates.alleles == 1) & (is_long | (sites["unspecified"] > 0))
    rows = (np.maximum(estimates.alleles - 1, 1) * ~is_block).repeat(len(groups))
    cell = np.repeat(np.arange(len(rows)), rows)
    alt = np.arange(len(cell)) - (rows.cumsum() - rows)[cell]
    site, group = np.divmod(cell, len(groups))
    has_alt = estimates.alleles[site] > 1
    allele = estimates.first_allele[site] + alt + has_alt, group
    unspecified = sites["unspecified"][site]
    listed = alt + ((unspecified > 0) & (unspecified <= alt + 1))
    return labels[site].select(
        chrom=pl.Series(variants.contigs, dtype=pl.String).gather(sites["contig"][site]),
        pos=sites["position"][site],
        id="id",
        ref="ref",
        alt=pl.col("alt").str.split(",").list.get(pl.lit(pl.Series(listed))),
        group=pl.Series(groups, dtype=pl.String).gather(group),
        samples=estimates.samples.take(cell).round().astype(np.int64),
        frequency=pl.Series(estimates.frequencies[allele] * has_alt, nan_to_null=True),
        standard_error=pl.Series(estimates.standard_errors[allele], nan_to_null=True),
        inbreeding=pl.Series(estimates.inbreeding.take(cell), nan_to_null=True),
        hwe_p=pl.Series(estimates.hwe_p.take(cell), nan_to_null=True),
        source=pl.Series(_SOURCE_NAMES).gather(estimates.sources.take(cell)),
    )


def _labels(variants: Variants) -> pl.DataFrame:
    # Under a header line, no label can be mistaken for a compressed file's signature.
    text = b"id\tref\talt\n" + variants.labels.tobytes()
    return pl.read_csv(text, separator="\t", quote_char=None, schema=_LABELS, encoding="utf8-lossy")


def table_text(table: pl.DataFrame, dialect: Dialect) -> bytes:
    """The rows, with numbers to six significant digits."""
    rounded = table.with_columns(
        pl.col("frequency", "standard_error", "hwe_p").round_sig_figs(6),
        pl.col("inbreeding").round(6) + 0.0,  # adding zero drops the sign of -0.0
    )
    return format_frame(rounded, dialect)
