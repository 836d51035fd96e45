"""Counting one shard: a pure function of the files and the shard."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from allelic.counting.mates import merge_mates
from allelic.counting.pileup import ANY_BASE, COUNT, Counts, Pileup, fill_counts
from allelic.files.panel import Panel
from allelic.jit.compiled import Array
from allelic.reads.alignments import Alignments
from allelic.reads.batch import Batch, Positions, assemble, order_of
from allelic.reads.buffer import Buffer
from allelic.reads.plan import plan_shards
from allelic.reads.records import Codes, Fates
from allelic.reads.reference import Reference
from allelic.reads.scan import Differences, check_reference, scan
from allelic.reads.spans import (
    LAST_KEY,
    Keys,
    Spans,
    clipped,
    contains,
    every_key,
    merged,
    rounded_out,
)
from allelic.reads.stream import fill

_BLOCK = 1 << 14  # an index finds no finer place, so regions are read in whole blocks
_MARGIN = 512  # so that a split read's parts pair up alike wherever a shard starts
_MOST_GIVEN_ROWS = 1 << 20  # in a shard


@dataclass(frozen=True)
class Job:
    alignments: Alignments
    least_quality: int
    given_sites: bool  # whether every position shown gets a row
    all_sites: bool  # whether every covered one does


class Shard(NamedTuple):
    blocks: Spans  # the spans to read
    shown: Spans  # the spans that may have rows
    panel: Panel | None


class Tally(NamedTuple):
    """One sample's bases in one batch."""

    keys: Keys
    refs: Codes
    bases: Array  # (keys, 4)


_NO_TALLY = Tally(np.empty(0, np.int64), np.empty(0, np.uint8), np.empty((0, 4), np.int32))


class Counted(NamedTuple):
    rows: Counts  # by key and then by sample
    fates: Fates


def make_shards(job: Job, wanted: Spans, panel: Panel | None) -> list[Shard]:
    parts = plan_shards(job.alignments, rounded_out(wanted, _BLOCK), _BLOCK)
    if job.given_sites:  # these have rows even where there are no reads to bound a shard
        most = _MOST_GIVEN_ROWS // len(job.alignments.samples)
        parts = [piece for part in parts for piece in _split(part, wanted, most)]
    shards = []
    for part in parts:
        start, end = part[0, 0], part[-1, 1]
        shards.append(Shard(part, clipped(wanted, start, end), panel and panel.between(start, end)))
    return shards


def _split(part: Spans, wanted: Spans, most: int) -> Iterator[Array]:
    """Cut the spans, between blocks, into pieces that hold about ``most`` wanted positions."""
    inside = clipped(wanted, part[0, 0], part[-1, 1])
    totals = np.cumsum(inside[:, 1] - inside[:, 0])
    marks = np.arange(most, totals.max(initial=0), most)
    span = totals.searchsorted(marks, "right")
    cuts = np.unique((inside[span, 1] - totals[span] + marks) // _BLOCK * _BLOCK)
    pieces = (clipped(part, start, end) for start, end in pairwise([0, *cuts, LAST_KEY]))
    return filter(len, pieces)


def count_shard(job: Job, shard: Shard) -> Counted:
    tallies: list[list[Tally]] = [[] for _ in job.alignments.samples]
    given = None
    for batch, whole in _batches(job.alignments, shard.blocks):
        found = scan(batch)
        check_reference(batch, found)
        if job.given_sites and given is None:
            given = _given_rows(batch, shard, job.alignments.reference)
        if given is not None:
            positions, held = batch.locate(given["key"])
            keys, positions = given["key"][held], positions[held]
        for sample in np.flatnonzero(np.diff(batch.first_read)).tolist():
            pileup = Pileup.of(batch, sample, job.least_quality)
            if given is None:
                positions = _candidates(job, batch, found, sample, whole[sample])
                shown = contains(shard.shown, keys := batch.keys_of(positions))
                keys, positions = keys[shown], positions[shown]
            tallies[sample].append(Tally(keys, batch.reference[positions], pileup.tally(positions)))
    parts = [_rows(_summed(tallies.pop()), len(tallies), job, given) for _ in range(len(tallies))]
    rows = parts[0]
    if len(parts) > 1:
        rows = np.concatenate(parts[::-1], dtype=COUNT)
        rows = rows.take(rows["key"].argsort(kind="stable"))
    return Counted(rows, batch.fates)


def _candidates(job: Job, batch: Batch, found: Differences, sample: int, whole: Keys) -> Positions:
    """Outside the span in which the batch has all of a sample's reads, any position may differ."""
    pileup = Pileup.of(batch, sample, job.least_quality)
    if job.all_sites:
        return every_key(pileup.covered())
    differing = pileup.differing(found, int(batch.first_read[sample]))
    if whole.tolist() == [0, LAST_KEY]:
        return differing
    (low, high), covered = batch.positions_of(whole), pileup.covered()
    outside = merged(np.r_[clipped(covered, 0, low), clipped(covered, high, LAST_KEY)])
    return np.sort(np.r_[every_key(outside), differing[(low <= differing) & (differing < high)]])


def _batches(alignments: Alignments, spans: Spans) -> Iterator[tuple[Batch, Spans]]:
    """The reads in batches of bounded size, with mates merged.

    With each comes, by sample, the span in which no other batch has reads. A read that waits for
    its mate is held over to the next batch, and there is always a last one.
    """
    buffer, reached = Buffer.emptied(), np.zeros(len(alignments.samples), np.int64)
    last_files = np.zeros(len(reached), np.int64)
    for group in alignments.groups:
        last_files[group.sample] = group.file
    for file in chain(fill(buffer, alignments, spans, _MARGIN, spans), [len(alignments.sources)]):
        order = order_of(buffer.reads)
        reads = buffer.reads if order is None else buffer.reads.take(order)
        firsts = reads["sample"].searchsorted(np.arange(len(reached) + 1))
        held = np.concatenate(
            [merge_mates(buffer.store.data, reads[a:b]) for a, b in pairwise(firsts)]
        )
        whole = np.column_stack([reached, np.where(last_files < file, LAST_KEY, 0)])
        if file == len(alignments.sources):
            yield assemble(buffer, alignments, reads), whole
            return
        last_start = buffer.reads["start"][-1]
        held &= (reads["file"] == file) & (reads["end"] > last_start)
        if len(alignments.sources[file].circles) == 0:  # or its reads come out of order
            whole[last_files == file, 1] = reads["start"][held].min(initial=last_start)
        reads = reads.compress(~held)
        np.maximum.at(reached, reads["sample"], reads["end"])
        yield assemble(buffer, alignments, reads), whole
        buffer.keep(held if order is None else held[order.argsort()])


def _summed(parts: list[Tally]) -> Tally:
    if len(parts) == 1:
        return parts[0]
    keys, refs, bases = map(np.concatenate, zip(_NO_TALLY, *parts, strict=True))
    keys, first, where = np.unique(keys, return_index=True, return_inverse=True)
    total = np.zeros((len(keys), 4), np.int32)
    np.add.at(total, where, bases)
    return Tally(keys, refs[first], total)


def _rows(tally: Tally, sample: int, job: Job, given: Counts | None) -> Counts:
    if given is None:
        rows, bases = np.zeros(len(tally.keys), COUNT), tally.bases
        rows["key"], rows["ref"], rows["alt"] = tally.keys, tally.refs, ANY_BASE
    else:
        rows, bases = given.copy(), np.zeros((len(given), 4), np.int32)
        bases[rows["key"].searchsorted(tally.keys)] = tally.bases
    rows["sample"] = sample
    fill_counts(bases, rows)
    if given is not None:
        return rows
    shown = rows["depth" if job.all_sites else "alt_count"] > 0
    return rows if shown.all() else rows.compress(shown)


def _given_rows(batch: Batch, shard: Shard, reference: Reference) -> Counts:
    """A row for each position shown, with its reference base and the choice of other bases."""
    keys = every_key(shard.shown)
    rows = np.zeros(len(keys), COUNT)
    positions, near = batch.locate(keys)
    rows["key"] = keys
    rows["ref"][near] = batch.reference[positions[near]]
    rows["ref"][~near] = reference.codes(merged(keys[~near, None] + np.arange(2)))
    if shard.panel is not None:
        inside = contains(shard.shown, shard.panel.sites.keys)
        row = keys.searchsorted(shard.panel.sites.keys[inside])
        claimed, alts = (bases[inside] for bases in shard.panel.single_bases())
        for key in keys[row][claimed & rows["ref"][row] == 0][:1]:
            raise shard.panel.wrong_build(key, reference)
        np.bitwise_or.at(rows["alt"], row, alts & ~rows["ref"][row])
    rows["alt"][rows["alt"] == 0] = ANY_BASE
    return rows
