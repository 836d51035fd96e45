"""The text of VCF records. It knows no field: their definitions drive it."""

import numpy as np

from allelic.files.records import FIXED, FORMAT, GENOTYPE, INFO, Column, Records, as_integers
from allelic.files.text import COLON, COMMA, DOT, MISSING, NEWLINE, TAB, put_number, put_text
from allelic.jit.compiled import Array, Row, helper, kernel, row_type

_NUMBERS, _TEXT, _ALLELES = range(3)
_STYLES = {"String": _TEXT, GENOTYPE: _ALLELES}
_SLASH, _BAR, _SEMICOLON, _EQUALS = b"/|;="
_WIDEST_VALUE = 13  # a separator, ten digits, and a decimal point with a zero before it

_CURSOR = row_type(
    value="i8",  # where the field's next values are, and the size of its next cell
    size="i8",
    key_start="i8",
    key_end="i8",
    style="i8",
    decimals="i8",
    shown="?",  # in the present record's FORMAT
)


def record_text(records: Records) -> bytes:
    by_section = [
        [field for field in records.fields if field.section == section]
        for section in (FIXED, INFO, FORMAT)
    ]
    fields = [field for section in by_section for field in section]
    columns = [records.column(field) for field in fields]
    keys = Column.of_texts([field.key for field in fields])
    cursors = np.zeros(len(fields), _CURSOR)
    cursors["value"][1:] = np.cumsum([len(column.values) for column in columns[:-1]])
    cursors["size"][1:] = np.cumsum([column.sizes.size for column in columns[:-1]])
    cursors["key_end"] = keys.sizes.cumsum()
    cursors["key_start"][1:] = cursors["key_end"][:-1]
    cursors["style"] = [_STYLES.get(field.type, _NUMBERS) for field in fields]
    cursors["decimals"] = [field.decimals for field in fields]

    integers = [as_integers(f, column.values) for f, column in zip(fields, columns, strict=True)]
    values = np.concatenate(integers, dtype=np.int32, casting="same_kind")
    sizes = np.concatenate([column.sizes.ravel() for column in columns], dtype=np.int32)
    room = _WIDEST_VALUE * len(values) + 4 * len(sizes) + records.size * (len(keys.values) + 8)
    out = np.empty(room, np.uint8)
    shape = records.size, records.samples, len(by_section[0]), len(fields) - len(by_section[2])
    return out[: _write(shape, cursors, keys.values, values, sizes, out)].tobytes()


@helper
def _put_cell(cursor: Row, values: Array, sizes: Array, before: int, out: Array, at: int) -> int:
    """The character ``before`` (unless 0), then a field's next cell."""
    size = sizes[cursor.size]
    out[at] = before
    at += before != 0
    out[at] = DOT
    at += size == 0
    for index in range(size):
        value = values[cursor.value + index]
        if cursor.style == _TEXT:
            out[at] = value
            at += 1
            continue
        separator = COMMA
        if cursor.style == _ALLELES:
            separator, value = _BAR if value != MISSING and value & 1 else _SLASH, value >> 1
        at = put_number(out, at, separator if index else 0, value, cursor.decimals)
    cursor.value += size
    cursor.size += 1
    return at


@helper
def _put_info(cursors: Array, keys: Array, values: Array, sizes: Array, out: Array, at: int) -> int:
    start = at
    for field in range(len(cursors)):
        cursor = cursors[field]
        if sizes[cursor.size] == 0:
            cursor.size += 1
            continue
        out[at] = TAB if at == start else _SEMICOLON
        at = put_text(out, at + 1, keys[cursor.key_start : cursor.key_end])
        at = _put_cell(cursor, values, sizes, _EQUALS, out, at)
    return at if at > start else put_number(out, at, TAB, MISSING, 0)


@helper
def _put_format(
    cursors: Array, keys: Array, sizes: Array, samples: int, out: Array, at: int
) -> int:
    """The keys of the fields that some sample has."""
    start = at
    for field in range(len(cursors)):
        cursor = cursors[field]
        cursor.shown = False
        for sample in range(samples):
            cursor.shown |= sizes[cursor.size + sample] > 0
        if cursor.shown:
            out[at] = TAB if at == start else COLON
            at = put_text(out, at + 1, keys[cursor.key_start : cursor.key_end])
        else:
            cursor.size += samples
    return at


@kernel
def _write(
    shape: tuple[int, int, int, int],
    cursors: Array,
    keys: Array,
    values: Array,
    sizes: Array,
    out: Array,
) -> int:
    (records, samples, first_info, first_format), at = shape, 0
    for _ in range(records):
        for field in range(first_info):
            at = _put_cell(cursors[field], values, sizes, TAB if field else 0, out, at)
        at = _put_info(cursors[first_info:first_format], keys, values, sizes, out, at)
        at = _put_format(cursors[first_format:], keys, sizes, samples, out, at)
        for _ in range(samples):
            before = TAB
            for field in range(first_format, len(cursors)):
                if cursors[field].shown:
                    at = _put_cell(cursors[field], values, sizes, before, out, at)
                    before = COLON
        out[at] = NEWLINE
        at += 1
    return at
