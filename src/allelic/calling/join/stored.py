"""A gVCF's lines as rows of numbers.

Nearly every line is a short block, on which htslib's general parser is three times as slow as this.
"""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from allelic.calling.output.filters import FLAGS
from allelic.files.text import COLON, COMMA, DOT, MISSING, NEWLINE, TAB
from allelic.genetics.genotypes import genotype_count
from allelic.genetics.ploidy_rules import MOST_PLOIDY
from allelic.jit.compiled import Array, Row, helper, kernel, row_type, view
from allelic.reads.spans import CONTIG_SHIFT, LAST_KEY

Record = Row
RECORD = row_type(
    key="i8",
    end="i8",
    reach="i8",  # the farthest end of the sample's records so far
    first_value="i4",  # of its PL; then, but in a block, its GT and its ADF and ADR in turn
    genotypes="i4",
    first_letter="i4",  # of its REF and ALT, each with a byte after it
    depth="i4",  # the least, in a block
    phase_set="i4",  # or 0
    mapq="f4",  # or 0
    paralogous="f4",
    share="f4",  # of the fragments that were kept
    flags="i2",  # of FILTER and INFO/REJECTED
    alleles="i2",
    other="i2",  # the number of <NON_REF>
    ploidy="i1",
    stranded="?",  # if not, all its depths stand with the forward strand
    is_block="?",
    is_pooled="?",  # so that its alleles are real, however few their reads
)
GO_ON, PASSED, MALFORMED, NO_OTHER, NO_LIKELIHOODS, UNSORTED = range(6)

_DIGEST_BASE, _DIGEST_MASK = 1_000_003, (1 << 62) - 1
_SEMICOLON, _EQUALS, _SLASH, _BAR, _ZERO, _SPACE = b";=/|0 "
_SHORTEST_LINE = 20  # ten columns
_MOST_ALLELES, _LARGEST = 1000, (1 << 31) - 1


def digest(word: str) -> int:
    """What stands for a word in the kernel."""
    return reduce(lambda sum_, byte: sum_ * _DIGEST_BASE + byte & _DIGEST_MASK, word.encode(), 0)


_NAMES = "GT", "DP", "MIN_DP", "PL", "AD", "ADF", "ADR", "PS", "THIN", "AF_LOW"
_KEYS = np.array([digest(name) for name in _NAMES])
_GT, _DP, _MIN_DP, _PL, _AD, _ADF, _ADR, _PS, _THIN, _AF_LOW = range(len(_KEYS))
_END, _MQ, _REJECTED, _PARALOG = map(digest, ("END", "MQ", "REJECTED", "PARALOG"))
_NON_REF, _STAR = digest("<NON_REF>"), digest("<*>")
_MINORITY = FLAGS["Minority"]
_FILTERS, _FLAGS = np.array([digest(name) for name in FLAGS]), np.array(list(FLAGS.values()))


class Stored(NamedTuple):
    """Some records of every sample."""

    rows: Array  # RECORD rows, by sample and then by key
    first: Array  # (samples + 1,) each sample's range of the rows
    values: Array
    letters: Array


class Contigs(NamedTuple):
    digests: Array  # ascending
    numbers: Array

    @classmethod
    def of(cls, names: Iterable[str]) -> "Contigs":
        digests = np.array([digest(name) for name in names], np.int64)
        return cls(np.sort(digests), digests.argsort())


class Store:
    """Gathers the records of one sample after another."""

    def __init__(self, contigs: Contigs) -> None:
        self._contigs, self._first, self._filled = contigs, [0], np.zeros(3, np.int64)
        self._tables = [np.empty(0, kind) for kind in (RECORD, np.int32, np.uint8)]

    def add(self, lines: bytes, after: int, start: int, end: int) -> tuple[int, int]:
        """Keep the records that overlap a span, but for those that start before ``after``.

        Returns GO_ON, or why it stopped and where that line starts.
        """
        needs = len(lines) // _SHORTEST_LINE + 1, 2 * len(lines), len(lines)
        for index, (filled, need) in enumerate(zip(self._filled.tolist(), needs, strict=True)):
            if filled + need > len(old := self._tables[index]):
                self._tables[index] = np.empty(2 * filled + 64 * need, old.dtype)
                self._tables[index].view(np.uint8)[: old[:filled].nbytes] = old[:filled].view("u1")
        text, bounds = np.frombuffer(lines, np.uint8), (after, start, end, self._first[-1])
        return _parse(text, *self._contigs, bounds, self._filled, *self._tables)

    def next_sample(self) -> None:
        self._first.append(int(self._filled[0]))

    def stored(self) -> Stored:
        rows, values, letters = (t[:n] for t, n in zip(self._tables, self._filled, strict=True))
        return Stored(rows, np.array(self._first), values, letters)


@view
def phreds_of(stored: Stored, record: Record) -> Array:
    return stored.values[record.first_value : record.first_value + record.genotypes]


@view
def call_of(stored: Stored, record: Record) -> Array:
    """Its GT, where a missing allele is the reference."""
    return stored.values[record.first_value + record.genotypes :][: record.ploidy]


@helper
def depth_of(stored: Stored, record: Record, allele: int, strand: int) -> int:
    first = record.first_value + record.genotypes + record.ploidy
    return int(stored.values[first + 2 * allele + strand])


@helper
def overlapping(stored: Stored, sample: int, start: int, end: int) -> tuple[int, int]:
    """The range of a sample's rows from the first that overlaps a span to the last that may."""
    low, high = stored.first[sample], stored.first[sample + 1]
    while low < high:
        middle = low + high >> 1
        low, high = (low, middle) if stored.rows[middle].reach > start else (middle + 1, high)
    while high < stored.first[sample + 1] and stored.rows[high].key < end:
        high += 1
    return low, high


# Each of these helpers starts at a piece of a line, and returns the place of the byte that ends it.


@helper
def _word(text: Array, at: int, stop: int, other_stop: int) -> tuple[int, int]:
    """Its digest."""
    total = 0
    while text[at] >= _SPACE and text[at] != stop and text[at] != other_stop:
        total, at = total * _DIGEST_BASE + text[at] & _DIGEST_MASK, at + 1
    return total, at


@helper
def _skip(text: Array, at: int, stop: int) -> int:
    while text[at] >= _SPACE and text[at] != stop:
        at += 1
    return at


@helper
def _integer(text: Array, at: int) -> tuple[int, int]:
    """Its value, or MISSING."""
    if not 0 <= text[at] - _ZERO < 10:
        return MISSING, at + (text[at] == DOT)
    value = 0
    while 0 <= text[at] - _ZERO < 10:
        value, at = min(10 * value + text[at] - _ZERO, _LARGEST), at + 1
    return value, at


@helper
def _decimal(text: Array, at: int, default: float) -> float:
    whole, at = _integer(text, at)
    if whole == MISSING or text[at] != DOT:
        return default if whole == MISSING else float(whole)
    fraction, end = _integer(text, at + 1)
    return float(whole + max(fraction, 0) * 0.1 ** min(end - at - 1, 10))


@helper
def _integers(text: Array, at: int, out: Array, step: int, most: int) -> int:
    """Write up to ``most`` of a list to every ``step``th place, and return how many it has."""
    count = 0
    while at:
        value, at = _integer(text, at)
        if value == MISSING:
            return 0
        if count < most:
            out[count * step] = value
        count, at = count + 1, at + 1 if text[at] == COMMA else 0
    return count


@helper
def _flags(text: Array, at: int, separator: int, record: Record) -> int:
    while True:
        name, at = _word(text, at, separator, _SEMICOLON)
        for index in range(len(_FILTERS)):
            record.flags |= _FLAGS[index] * (_FILTERS[index] == name)
        if text[at] != separator:
            return at
        at += 1


@helper
def _alleles(text: Array, at: int, record: Record) -> int:
    start, at = at, _skip(text, at, TAB)
    record.end, record.alleles, record.other = record.key + at - start, 1, 0
    while text[at] == (TAB if record.alleles == 1 else COMMA) and record.alleles < _MOST_ALLELES:
        allele, at = _word(text, at + 1, COMMA, COMMA)
        record.other = record.alleles if allele in (_NON_REF, _STAR) else record.other
        record.alleles += 1
    record.is_block = record.alleles == 2
    return at


@helper
def _info(text: Array, at: int, position: int, record: Record) -> int:
    record.mapq = record.paralogous = 0.0
    while True:
        key, at = _word(text, at, _EQUALS, _SEMICOLON)
        if text[at] == _EQUALS:
            if key == _END and record.is_block:
                record.end = record.key + 1 + _integer(text, at + 1)[0] - position
            elif key == _MQ:
                record.mapq = _decimal(text, at + 1, 0.0)
            elif key == _PARALOG:
                record.paralogous = min(_decimal(text, at + 1, 0.0), 1.0)
            elif key == _REJECTED:
                _flags(text, at + 1, COMMA, record)
            at = _skip(text, at, _SEMICOLON)
        if text[at] != _SEMICOLON:
            return at
        at += 1


@helper
def _find_fields(text: Array, at: int, places: Array) -> int:
    """Set where the sample's value of each of the keys starts, or 0."""
    for field in range(len(_KEYS)):
        places[field] = 0
    value = _skip(text, at, TAB)
    more = text[value] == TAB
    while more:
        key, at = _word(text, at, COLON, COLON)
        for field in range(len(_KEYS)):
            places[field] = value + 1 if _KEYS[field] == key else places[field]
        value = _skip(text, value + 1, COLON)
        more, at = text[at] == COLON and text[value] == COLON, at + 1
    return value


@helper
def _sample(text: Array, places: Array, called: Array, record: Record, out: Array) -> int:
    """Returns how many values it wrote, or 0 if it lacks the likelihoods of its GT's ploidy."""
    at, ploidy, is_phased = places[_GT], 0, False
    while at and ploidy < MOST_PLOIDY:
        allele, at = _integer(text, at)
        called[ploidy], ploidy = allele if 0 < allele < record.alleles else 0, ploidy + 1
        is_phased |= text[at] == _BAR
        at = at + 1 if text[at] == _BAR or text[at] == _SLASH else 0
    count = _integers(text, places[_PL], out, 1, len(out))
    if at or ploidy == 0 or count != genotype_count(record.alleles, ploidy):
        return 0
    record.ploidy, record.genotypes = ploidy, count
    depth = places[_MIN_DP] or places[_DP]
    record.depth = max(_integer(text, depth)[0], 0) if depth else 0
    record.share = _decimal(text, places[_THIN], 1.0) if places[_THIN] else 1.0
    record.phase_set = max(_integer(text, places[_PS])[0], 0) if places[_PS] and is_phased else 0
    record.stranded, record.is_pooled = False, places[_AF_LOW] > 0
    if record.is_pooled and not record.flags:
        record.flags = _MINORITY
    if record.is_block:
        return count
    for copy in range(ploidy):
        out[count + copy] = called[copy]
    depths, alleles = out[count + ploidy :], int(record.alleles)
    forward = _integers(text, places[_ADF], depths, 2, alleles)
    record.stranded = forward == alleles == _integers(text, places[_ADR], depths[1:], 2, alleles)
    if not record.stranded:
        for index in range(2 * alleles):
            depths[index] = 0
        _integers(text, places[_AD], depths, 2, alleles)
    return count + ploidy + 2 * alleles


@helper
def _origin(contig: int, digests: Array, numbers: Array) -> int:
    """The key of a contig's first base, or LAST_KEY if the run lacks it."""
    low, high = 0, len(digests) - 1
    while low < high:
        middle = low + high >> 1
        low, high = (low, middle) if digests[middle] >= contig else (middle + 1, high)
    return int(numbers[low] << CONTIG_SHIFT) if digests[low] == contig else LAST_KEY


@kernel
def _parse(
    text: Array,
    digests: Array,
    numbers: Array,
    bounds: tuple[int, int, int, int],
    filled: Array,
    rows: Array,
    values: Array,
    letters: Array,
) -> tuple[int, int]:
    places, called = np.empty(len(_KEYS), np.int64), np.empty(MOST_PLOIDY, np.int64)
    (after, start, end, first_row), at, last_contig, origin = bounds, 0, -1, 0
    while at < len(text):
        if text[at] < _SPACE:  # the end of a line, or an empty one
            at += 1
            continue
        line, record = at, rows[filled[0]]
        contig, at = _word(text, at, TAB, TAB)
        if contig != last_contig:
            last_contig, origin = contig, _origin(contig, digests, numbers)
        position, at = _integer(text, at + (text[at] == TAB))
        if position < 1 or text[at] != TAB:
            return MALFORMED, line
        record.key, record.flags = origin + position - 1, 0
        if record.key >= end or origin >> CONTIG_SHIFT < start >> CONTIG_SHIFT:
            return PASSED, line

        # A line that ends too soon stays at its end, and then has no sample.
        at = _skip(text, at + 1, TAB)
        ref = at + (text[at] == TAB)
        alt_end = _alleles(text, ref, record)
        at = _skip(text, alt_end + (text[alt_end] == TAB), TAB)
        at += text[at] == TAB
        at = _skip(text, at, TAB) if record.is_block else _flags(text, at, _SEMICOLON, record)
        at = _info(text, at + (text[at] == TAB), position, record)
        if text[at] != TAB or text[alt_end] != TAB or record.end <= record.key:
            return MALFORMED, line
        if record.end > start and record.key >= after:
            at = _find_fields(text, at + 1, places)
            if not record.other:
                return NO_OTHER, line
            count = _sample(text, places, called, record, values[filled[1] :])
            if count == 0:
                return NO_LIKELIHOODS, line
            record.first_value, record.first_letter, record.reach = filled[1], filled[2], record.end
            if filled[0] > first_row:
                if record.key < rows[filled[0] - 1].key:
                    return UNSORTED, line
                record.reach = max(record.end, rows[filled[0] - 1].reach)
            filled[0], filled[1] = filled[0] + 1, filled[1] + count
            if not record.is_block:
                for letter in range(ref, alt_end + 1):
                    letters[filled[2]], filled[2] = text[letter], filled[2] + 1
        while text[at] != NEWLINE:
            at += 1
    return GO_ON, at
