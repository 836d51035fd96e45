"""Turns fragments of a sample's genome into SAM lines."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from allelic.jit.compiled import helper, kernel
from allelic.jit.native import load_u8
from allelic.simulate.aligner import UNPLACED, realign_end, span
from allelic.simulate.genome import BASES, Bytes, Genome, Ints
from allelic.simulate.instruments import Instrument
from allelic.simulate.sam import (
    FIRST,
    MATE_REVERSE,
    PAIRED,
    PROPER,
    REVERSE,
    SECOND,
    Fields,
    Read,
    write_read,
)
from allelic.simulate.variation import Edits

SHORTEST_FRAGMENT = 30
TEXT_PER_BATCH = 8_000_000
QUALITY_PERSISTENCE = 0.4  # the chance that a base keeps the quality of the one before it
UNSURE_MAPPING_SHARE = 0.01
LOSS_SHARE = 0.65  # of indel errors
MOST_STUTTER = 0.4
_MOTIF = np.frombuffer(b"GATC", np.uint8)  # which Dam methylates in many bacteria
_DEAMINATION = np.frombuffer(b"CTGA", np.uint8).reshape(2, 2)  # on either strand


class _Errors(NamedTuple):
    """An instrument as the kernel needs it."""

    qualities: Ints
    cumulative_shares: NDArray[np.float64]
    rates: NDArray[np.float64]  # of substitution, at each quality
    slips: NDArray[np.float64]  # of an indel, by the units in the repeat that starts at a base
    wear: float
    damage: float
    motif_error: float
    deamination: float
    read_length: int
    random: NDArray[np.uint64]  # [1]: the state of ``_uniform``


class Source(NamedTuple):
    """Some DNA, and the fragments that are read from it."""

    edits: Edits
    genotypes: Bytes  # [sites, ploidy]
    fragments: Ints  # [fragments, 2]
    mapq: int = 60
    primer_length: int = 0  # bases at each end of a fragment that are the reference's


class _Sample(NamedTuple):
    genome: Genome
    source: Source
    contigs: Ints  # [fragments]
    named_before: int


def shotgun(rng: np.random.Generator, genome: Genome, machine: Instrument, depth: float) -> Ints:
    """Random fragments as [fragments, 2] spans. A contig's ends cut those that hang over them."""
    sizes = np.diff(genome.bounds)
    room = sizes + machine.fragment_length
    per_fragment = 2 * machine.read_length or machine.fragment_length
    contigs = np.repeat(np.arange(len(sizes)), rng.poisson(depth * room / per_fragment))
    spread = machine.fragment_spread
    lengths = machine.fragment_length * rng.lognormal(-(spread**2) / 2, spread, len(contigs))
    middles = rng.random(len(contigs)) * room[contigs] - machine.fragment_length / 2
    spans = np.clip(middles + np.outer([-0.5, 0.5], lengths), 0, sizes[contigs])
    spans = (genome.bounds[contigs] + spans.astype(np.int64)).T
    return np.ascontiguousarray(spans[spans[:, 1] - spans[:, 0] >= SHORTEST_FRAGMENT])


def sequence(
    rng: np.random.Generator, genome: Genome, sources: Iterable[Source], machine: Instrument
) -> Iterator[Bytes]:
    """Unsorted SAM text, in pieces, for all the sources of one sample."""
    qualities = np.array(machine.qualities)
    stutter = machine.stutter * np.minimum(np.arange(256) / 10, 2) ** 3
    errors = _Errors(
        qualities,
        np.cumsum(machine.quality_shares),
        np.minimum(machine.optimism * 10 ** (-qualities / 10), 0.75),
        machine.indel_rate + np.minimum(stutter, MOST_STUTTER),
        float(machine.wear),
        float(machine.damage),
        float(machine.motif_error),
        float(machine.deamination),
        machine.read_length,
        rng.integers(1 << 64, size=1, dtype=np.uint64),
    )
    named = 0
    for source in sources:
        contigs = genome.contig_of(source.fragments[:, 0])
        source = source._replace(genotypes=source.genotypes.copy())  # contiguous, for the kernel
        yield from _texts(_Sample(genome, source, contigs, named), errors)
        named += len(contigs)


def _texts(sample: _Sample, errors: _Errors) -> Iterator[Bytes]:
    fragments = sample.source.fragments
    room = 2 * (fragments[:, 1] - fragments[:, 0]).max(initial=0) + 1000
    places = np.empty((3, room), np.int64)
    bases, scores = np.empty((3, room), np.uint8), np.empty((3, room), np.uint8)
    fragment, left, right = (Read(*row) for row in zip(bases, scores, places, strict=True))
    text, done = np.empty(TEXT_PER_BATCH + 40 * room, np.uint8), 0
    while done < len(fragments):
        done, size = _sequence(done, sample, errors, fragment, (left, right), text)
        yield text[:size]


@kernel
def _sequence(
    done: int,
    sample: _Sample,
    errors: _Errors,
    fragment: Read,
    mates: tuple[Read, Read],
    text: Bytes,
) -> tuple[int, int]:
    """Write the fragments after ``done`` until ``text`` is full. Returns both new counts."""
    genome, (edits, genotypes, fragments, mapq, primer_length), contigs, named_before = sample
    at = 0
    while done < len(fragments) and at < TEXT_PER_BATCH:
        contig, start, end = contigs[done], fragments[done, 0], fragments[done, 1]
        done += 1
        haplotype = genotypes[:, int(_uniform(errors) * genotypes.shape[1])]
        size = _copy(start, end, genome, edits, haplotype, errors, fragment)
        _overwrite_primers(primer_length, size, genome, fragment)
        length = min(size, errors.read_length or size)
        flipped, paired = _uniform(errors) < 0.5, errors.read_length > 0
        _deaminate(size, flipped, errors, fragment)
        quality = mapq if _uniform(errors) > UNSURE_MAPPING_SHARE else int(_uniform(errors) * mapq)
        for mate in range(1 + paired):
            offset, reverse = mate * (size - length), mate == 1 if paired else flipped
            _read(fragment, offset, length, reverse, contig, genome, errors, mates[mate])
        left_start, left_end = span(mates[0].places[:length])
        right_start, right_end = span(mates[int(paired)].places[:length])
        if size < SHORTEST_FRAGMENT or not (left_end and right_end):
            continue
        flag, mate_start, insert = REVERSE if flipped else 0, right_start, 0
        if paired:
            flag = PAIRED | PROPER | MATE_REVERSE | (SECOND if flipped else FIRST)
            insert = right_end - left_start
        for mate in range(1 + paired):
            fields = Fields(
                named_before + done,
                flag,
                contig,
                genome.bounds[contig],
                quality,
                mate_start,
                insert,
            )
            at = write_read(text, at, mates[mate], length, fields)
            flag ^= REVERSE | MATE_REVERSE | FIRST | SECOND
            mate_start, insert = left_start, -insert
    return done, at


@helper
def _copy(
    start: int, end: int, genome: Genome, edits: Edits, haplotype: Bytes, errors: _Errors, out: Read
) -> int:
    """Copy a span of one haplotype, with the library's errors. Returns the number of bases."""
    site, size, position = max(int(np.searchsorted(edits.positions, start)) - 1, 0), 0, start
    while position < end and size < len(out.bases) - 500:
        if edits.positions[site] <= position:
            ref, alt = edits.first[site], edits.first[site] + haplotype[site]
            site_end = edits.positions[site] + edits.ends[ref] - edits.ends[ref - 1]
            if alt != ref and position < site_end:
                if position > edits.positions[site]:
                    return 0  # this haplotype lacks the fragment's first base
                # An indel stands straight after the first base, so the rest aligns to REF's end.
                for index in range(edits.ends[alt - 1], edits.ends[alt]):
                    place = site_end - (edits.ends[alt] - index)
                    out.bases[size] = edits.text[index]
                    out.places[size] = place if place > position else UNPLACED
                    if index == edits.ends[alt - 1]:
                        out.places[size] = position
                    size += 1
                position = site_end
            site += 1
            continue
        unit = max(load_u8(genome.period, position), 1)
        draw, slip = _uniform(errors), errors.slips[genome.tract[position] // unit]
        if draw < slip * LOSS_SHARE and position + unit <= edits.positions[site]:
            position += unit
            continue
        if slip * LOSS_SHARE <= draw < slip:
            for index in range(position, position + unit):
                out.bases[size] = (
                    genome.bases[index] if genome.period[position] else _any_base(errors)
                )
                out.places[size] = UNPLACED
                size += 1
        base = genome.bases[position]
        out.bases[size] = _other_base(base, errors) if draw > 1 - errors.damage else base
        out.places[size] = position
        size, position = size + 1, position + 1
    return size


@helper
def _overwrite_primers(length: int, size: int, genome: Genome, fragment: Read) -> None:
    for index in range(size if length else 0):
        if min(index, size - 1 - index) < length and fragment.places[index] != UNPLACED:
            fragment.bases[index] = genome.bases[fragment.places[index]]


@helper
def _deaminate(size: int, flipped: bool, errors: _Errors, fragment: Read) -> None:
    before, after = _DEAMINATION[int(flipped), 0], _DEAMINATION[int(flipped), 1]
    for index in range(size if errors.deamination else 0):
        if fragment.bases[index] == before and _uniform(errors) < errors.deamination:
            fragment.bases[index] = after


@helper
def _is_methylated(bases: Bytes, index: int, reverse: bool) -> bool:
    """Whether this is the A of GATC on the strand that is read. The motif is its own complement."""
    start, matches = index - 1 - reverse, True
    for offset in range(len(_MOTIF)):
        matches = (
            matches and 0 <= start + offset < len(bases) and bases[start + offset] == _MOTIF[offset]
        )
    return matches


@helper
def _read(
    fragment: Read,
    offset: int,
    length: int,
    reverse: bool,
    contig: int,
    genome: Genome,
    errors: _Errors,
    out: Read,
) -> None:
    """Read part of a fragment into ``out`` with the instrument's errors, and align it."""
    level = len(errors.qualities) - 1
    for cycle in range(length):
        index = length - 1 - cycle if reverse else cycle
        draw = (_uniform(errors) - QUALITY_PERSISTENCE) / (1 - QUALITY_PERSISTENCE)
        if draw >= 0:
            wear, level = 1 + (errors.wear - 1) * cycle / length, len(errors.qualities) - 1
            while level and draw < errors.cumulative_shares[level - 1] * wear:
                level -= 1
        base = fragment.bases[offset + index]
        out.bases[index] = (
            _other_base(base, errors) if _uniform(errors) < errors.rates[level] else base
        )
        in_motif = errors.motif_error and _is_methylated(
            fragment.bases[offset : offset + length], index, reverse
        )
        if in_motif and _uniform(errors) < errors.motif_error:
            out.bases[index] = _MOTIF[-1] if reverse else _MOTIF[0]
        out.qualities[index] = errors.qualities[level]
        out.places[index] = fragment.places[offset + index]
    first, last = genome.bounds[contig], genome.bounds[contig + 1]
    for step in range(-1, 2, 2):
        realign_end(out.bases[:length], out.places[:length], genome.bases, first, last, step)


@helper
def _uniform(errors: _Errors) -> float:
    """SplitMix64. Numba's own generator would take most of the time."""
    errors.random[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = errors.random[0]
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(bits >> np.uint64(11))) / (1 << 53)


@helper
def _any_base(errors: _Errors) -> int:
    return int(BASES[int(_uniform(errors) * 4)])


@helper
def _other_base(base: int, errors: _Errors) -> int:
    while True:
        other = _any_base(errors)
        if other != base:
            return other
