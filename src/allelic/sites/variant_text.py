"""Finds and parses the genotype fields in a line of VCF."""

import math

import numpy as np

from allelic.jit.compiled import Array, Row, helper
from allelic.jit.native import leading_zeros, load_i64, load_u8, load_u16, swap_bytes
from allelic.sites.estimates import GL, GT, PL
from allelic.sites.variant_fields import (
    BEST,
    CALLED,
    COMMA,
    DOT,
    FINE,
    MALFORMED,
    NEWLINE,
    TAB,
    WRONG_COLUMNS,
    Fields,
)

POS, ALT, INFO = 1, 4, 7
RETURN, COLON, SLASH, BAR, MINUS, PLUS, ZERO, NINE, HASH, SPACE = b"\r:/|-+09# "
LOWER_CASE, EXPONENT, INFINITY, NOT_A_NUMBER = 32, *b"ein"
_GT, _PL, _GL = (int.from_bytes(key, "little") for key in (b"GT", b"PL", b"GL"))
_EACH_BYTE, _LOW_BITS = 0x0101010101010101, 0x7F7F7F7F7F7F7F7F


@helper
def skip_blank_lines(data: Array, at: int, end: int) -> int:
    while at < end and data[at] <= SPACE:
        at += 1
    return at


@helper
def locate_text(data: Array, cursor: Row, fields: Fields, labels: Array) -> int:
    """Read the line at the cursor, and add its first five columns to ``labels``."""
    at = cursor.at
    if data[at] == HASH:
        return MALFORMED
    for column in range(INFO + 1):
        start, at = at, _field_end(data, at, TAB)
        if column < INFO and data[at] != TAB:
            return WRONG_COLUMNS
        if column == POS and not _is_position(data, start, at):
            return MALFORMED
        if column == ALT:
            cursor.alleles = 1 if _is_missing(data, start, at) else 2
            for index in range(start, at):
                cursor.alleles += data[index] == COMMA
            for index in range(cursor.at, at):
                labels[cursor.labelled + index - cursor.at] = data[index]
            cursor.labelled += at - cursor.at + 1
            labels[cursor.labelled - 1] = NEWLINE
        at += column < INFO
    if data[at] == TAB:
        at = _read_format(data, at, fields.keys)
    for sample in range(len(fields.sources)):
        if data[at] != TAB:
            return WRONG_COLUMNS
        at = _locate_sample(data, at, sample, fields)
    while data[at] in (TAB, RETURN, SPACE):
        at += 1
    cursor.at = at + 1
    return FINE if data[at] == NEWLINE else WRONG_COLUMNS


@helper
def _read_format(data: Array, at: int, keys: Array) -> int:
    keys[GT] = keys[PL] = keys[GL] = -1
    place = 0
    while place == 0 or data[at] == COLON:
        start, at = at + 1, _field_end(data, at + 1, COLON)
        key = load_u16(data, start) if at - start == 2 else 0
        if key in (_GT, _PL, _GL):
            keys[GT if key == _GT else PL if key == _PL else GL] = place
        place += 1
    return at


@helper
def _locate_sample(data: Array, at: int, sample: int, fields: Fields) -> int:
    called = called_end = best = best_end = place = 0
    source, keys = GT, fields.keys
    last = max(keys[GT], keys[PL], keys[GL])
    while place == 0 or data[at] == COLON:
        start, at = at + 1, _field_end(data, at + 1, COLON if place <= last else TAB)
        if place == keys[GT]:
            called, called_end = start, at
        elif place == keys[PL] and not _is_missing(data, start, at):
            best, best_end, source = start, at, PL
        elif place == keys[GL] and source != PL and not _is_missing(data, start, at):
            best, best_end, source = start, at, GL
        place += 1
    if source == GT:
        best, best_end = called, called_end
    fields.starts[CALLED, sample], fields.lengths[CALLED, sample] = called, called_end - called
    fields.starts[BEST, sample], fields.lengths[BEST, sample] = best, best_end - best
    fields.sources[sample] = source
    return at


@helper
def _field_end(data: Array, at: int, separator: int) -> int:
    """The next separator or control character, such as a tab. Looks at eight bytes at a time."""
    while True:
        word = load_i64(data, at)
        ends = _zero_bytes(word ^ separator * _EACH_BYTE) | _zero_bytes(word & ~(0x1F * _EACH_BYTE))
        if ends:
            return at + int(leading_zeros(swap_bytes(ends)) >> 3)
        at += 8


@helper
def _zero_bytes(word: int) -> int:
    """The top bit of each byte that is zero."""
    carried = np.uint64(word & _LOW_BITS) + np.uint64(_LOW_BITS)  # a signed sum may not overflow
    return ~(int(np.int64(carried)) | word | _LOW_BITS)


@helper
def _is_missing(data: Array, start: int, end: int) -> bool:
    """Whether a list is empty or its first item is a dot."""
    return start == end or bool(
        data[start] == DOT and (start + 1 == end or data[start + 1] <= COMMA)
    )


@helper
def _is_position(data: Array, start: int, end: int) -> bool:
    return 0 < end - start < 19 and _digits(data, start, 0.0)[0] == end


@helper
def text_ploidy(data: Array, at: int, end: int) -> int:
    """The number of alleles in a GT, or 0 for a lone dot."""
    ploidy = 1
    for index in range(at + 1, end):
        ploidy += data[index] in (SLASH, BAR)
    return 0 if ploidy == 1 and _is_missing(data, at, end) else ploidy


@helper
def parse_text(data: Array, at: int, end: int, values: Array, first: int) -> int:
    """Write a genotype or a list of numbers to ``values[first:]``, with NaN for a dot.

    Returns how many there are, or -1 if it is neither.
    """
    count = 0
    while end > at and data[end - 1] == SPACE:
        end -= 1
    at += at < end and data[at] in (SLASH, BAR)  # VCF 4.4 may give the first allele's phase
    while at < end:
        start = at
        at, values[first + count] = _digits(data, start, 0.0)
        if at == start or data[at] == DOT or data[at] | LOWER_CASE == EXPONENT:
            at, values[first + count] = _number(data, start)
        count += 1
        if at < 0 or (at < end and data[at] not in (COMMA, SLASH, BAR)):
            return -1
        at += 1
    return count


@helper
def _number(data: Array, at: int) -> tuple[int, float]:
    """Where a number ends, or -1 if there is none, and its value."""
    sign = -1.0 if data[at] == MINUS else 1.0
    start = at = at + (data[at] in (MINUS, PLUS))
    letter = data[at] | LOWER_CASE
    if letter in (INFINITY, NOT_A_NUMBER):
        while data[at] > COLON and data[at] != BAR:
            at += 1
        return at, sign * math.inf if letter == INFINITY else math.nan
    at, value = _digits(data, at, 0.0)
    power = 0.0
    if data[at] == DOT:
        point = at + 1
        at, value = _digits(data, point, value)
        power, value = point - at, value if at > start + 1 else math.nan
    if at > start and data[at] | LOWER_CASE == EXPONENT:
        direction = -1.0 if data[at + 1] == MINUS else 1.0
        at, exponent = _digits(data, at + 1 + (data[at + 1] in (MINUS, PLUS)), 0.0)
        power += direction * exponent
    return at if at > start else -1, sign * (value * 10.0 ** int(max(min(power, 99), -99)))


@helper
def _digits(data: Array, at: int, value: float) -> tuple[int, float]:
    while ZERO <= data[at] <= NINE:
        value = 10 * value + (load_u8(data, at) - ZERO)
        at += 1
    return at, value
