"""The table of records as a Polars frame."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from allelic.files.records import FORMAT, GENOTYPE, ID, INFO, Column, Field, Records, as_integers
from allelic.files.text import MISSING


def records_frame(records: Records, samples: Sequence[str]) -> pl.DataFrame:
    """One row for each record and sample. Fields with a value per allele or genotype are lists."""
    per_site = {field.key for field in records.fields if field.section == INFO} - {"DP"}
    record, sample = np.divmod(np.arange(records.size * len(samples)), len(samples))
    columns = {field.section: list[pl.Series]() for field in records.fields}
    for field in records.fields:
        if field.section == FORMAT:
            name = f"FORMAT_{field.key}" if field.key in per_site else field.key
            columns[FORMAT].append(_series(field, records.column(field)).alias(name))
        elif field.section != INFO or field.key in per_site:  # INFO/DP is only the samples' sum
            columns[field.section].append(_series(field, records.column(field)).gather(record))
    names = pl.Series("SAMPLE", samples, pl.String).gather(sample)
    return pl.DataFrame([*columns[ID.section], names, *columns[FORMAT], *columns[INFO]])


def _series(field: Field, column: Column) -> pl.Series:
    sizes = column.sizes.ravel()
    if field.type == "String":
        text = np.insert(column.values.astype(np.uint8), sizes.cumsum(), ord("\n")).tobytes()
        texts = pl.Series(field.key, text.decode(errors="replace").split("\n")[:-1], pl.String)
        texts = texts.replace(["", "."] if field == ID else [""], None)
        return texts if field.number == 1 else texts.str.split(",")

    values = pl.Series("value", as_integers(field, column.values)).cast(pl.Int64)
    cell = np.arange(len(sizes)).repeat(sizes)
    value = pl.col("value").replace(MISSING, None)
    if field.type == GENOTYPE:
        separator = pl.when(value % 2 == 1).then(pl.lit("|")).otherwise(pl.lit("/"))
        value = separator + (value // 2).cast(pl.String).fill_null(".")
    elif field.type == "Float":
        value = (value / 10**field.decimals).round(field.decimals)
    cells = pl.DataFrame({"cell": cell, "value": values}).with_columns(value=value)
    lists = cells.set_sorted("cell").group_by("cell", maintain_order=True).agg("value")["value"]
    if field.type == GENOTYPE:
        lists = lists.list.join("").str.slice(1)
    elif field.number == 1:
        lists = lists.list.first()
    filled = pl.Series(np.where(sizes, np.cumsum(sizes > 0) - 1, MISSING)).replace(MISSING, None)
    return lists.gather(filled).alias(field.key)
