"""The caller's records as a Polars frame."""

from collections.abc import Sequence

import polars as pl

_SITE = {"CHROM": pl.String, "POS": pl.Int64, "ID": pl.String, "REF": pl.String, "ALT": pl.String}
_SITE |= {"QUAL": pl.Float64, "FILTER": pl.String, "INFO": pl.String, "FORMAT": pl.String}
_FIELDS = "GT", "GQ", "DP", "AD", "ADF", "ADR", "PL", "PS", "GP", "DS"
_COHORT_ONLY = "GP", "DS"


def records_frame(text: bytes, samples: Sequence[str]) -> pl.DataFrame:
    """One row for each record and sample. Fields with a value per allele or genotype are lists."""
    columns = [f"sample {number}" for number in range(len(samples))]
    schema = {**_SITE, **dict.fromkeys(columns, pl.String)}
    wide = pl.read_csv(
        text, separator="\t", has_header=False, schema=schema, quote_char=None,
        null_values={"QUAL": ".", "ID": "."}, raise_if_empty=False,
    )  # fmt: skip
    cohort = len(samples) > 1
    names = [name for name in _FIELDS if cohort or name not in _COHORT_ONLY]
    field = pl.col("fields").str.split_exact(":", len(names) - 1).struct.rename_fields(names)

    def numbers(text: pl.Expr, kind: type[pl.DataType]) -> pl.Expr:
        return text.str.split(",").cast(pl.List(kind), strict=False)

    frequencies = numbers(pl.col("INFO").str.extract(r"AF=([^;]*)"), pl.Float64).alias("AF")
    return (
        wide.lazy()
        .with_columns(pl.col("ALT").str.split(","), *[frequencies] * cohort)
        .with_columns(SAMPLE=pl.lit(list(samples)), fields=pl.concat_list(columns))
        .drop("INFO", "FORMAT", *columns)
        .explode("SAMPLE", "fields")
        .with_columns(field)
        .unnest("fields")
        .with_columns(
            pl.col("GQ", "DP", "PS").cast(pl.Int64, strict=False),
            numbers(pl.col("AD", "ADF", "ADR", "PL"), pl.Int64),
            *[numbers(pl.col(*_COHORT_ONLY), pl.Float64)] * cohort,
        )
        .collect()
    )
