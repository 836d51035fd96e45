"""VCF records as one typed table, which the writer and the data frame both start from."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from allelic.files.text import MISSING
from allelic.jit.compiled import Array

FIXED, INFO, FORMAT = "", "INFO", "FORMAT"
GENOTYPE = "Genotype"  # a type whose values are allele << 1 | whether it is phased, as in BCF


class Field(NamedTuple):
    section: str
    key: str
    number: int | str
    type: str  # Integer, Float, String or GENOTYPE
    description: str = ""
    decimals: int = 0

    def definition(self) -> str:
        kind = "String" if self.type == GENOTYPE else self.type
        return (
            f"{self.section}=<ID={self.key},Number={self.number},Type={kind},"
            f'Description="{self.description}">'
        )


CHROM, POS = Field(FIXED, "CHROM", 1, "String"), Field(FIXED, "POS", 1, "Integer")
ID, REF = Field(FIXED, "ID", 1, "String"), Field(FIXED, "REF", 1, "String")
ALT, QUAL = Field(FIXED, "ALT", "A", "String"), Field(FIXED, "QUAL", 1, "Float", decimals=1)
FILTER = Field(FIXED, "FILTER", 1, "String")
FIXED_FIELDS = CHROM, POS, ID, REF, ALT, QUAL, FILTER


class Column(NamedTuple):
    """A field's values, end to end. No number is negative, but for MISSING; a String is bytes."""

    values: Array
    sizes: Array  # (records, 1), or (records, samples) in FORMAT; 0 where the field is left out

    @classmethod
    def of(cls, values: Array, where: Array | bool = True) -> "Column":
        """One value in each cell, or in those ``where`` there is one."""
        values = values[:, None] if values.ndim == 1 else values
        present = np.broadcast_to(where, values.T.shape).T if np.ndim(where) < 2 else where
        return cls(values[present], np.asarray(present, np.int32))

    @classmethod
    def of_texts(cls, texts: Sequence[str]) -> "Column":
        encoded = [text.encode() for text in texts]
        sizes = np.array([len(text) for text in encoded], np.int32)
        return cls(np.frombuffer(b"".join(encoded), np.uint8), sizes[:, None])

    def take(self, chosen: Array) -> "Column":
        """The records with these numbers, in that order."""
        sizes = self.sizes.sum(axis=1, dtype=np.int64)
        shifts = sizes.cumsum()[chosen] - sizes[chosen].cumsum()
        places = shifts.repeat(sizes[chosen])
        places += np.arange(len(places))
        return Column(self.values.take(places), self.sizes.take(chosen, axis=0))


class Records(NamedTuple):
    fields: Sequence[Field]  # all that the file declares, in the order in which they are written
    columns: Mapping[Field, Column]  # a field that no record has needs none
    samples: int

    @property
    def size(self) -> int:
        return len(self.columns[POS].sizes) if self.columns else 0

    def column(self, field: Field) -> Column:
        if field in self.columns:
            return self.columns[field]
        width = self.samples if field.section == FORMAT else 1
        return Column(np.empty(0, np.uint8), np.zeros((self.size, width), np.int32))

    def take(self, chosen: Array) -> "Records":
        if np.array_equal(chosen, np.arange(self.size)):
            return self
        return self._replace(columns={f: each.take(chosen) for f, each in self.columns.items()})


def concatenate(parts: Sequence[Records]) -> Records:
    columns = {
        field: Column(*map(np.concatenate, zip(*(p.column(field) for p in parts), strict=True)))
        for field in parts[0].fields
    }
    return parts[0]._replace(columns=columns)


def as_integers(field: Field, values: Array) -> Array:
    """Values in units of the field's last decimal."""
    if field.type != "Float":
        return values
    return np.where(values < 0, MISSING, values * 10.0**field.decimals + 0.5).astype(np.int64)
