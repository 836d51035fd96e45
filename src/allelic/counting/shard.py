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
from allelic.reads.batch import Batch, assemble, order_of
from allelic.reads.buffer import Buffer
from allelic.reads.plan import plan_shards
from allelic.reads.records import Codes, Fates
from allelic.reads.reference import Reference
from allelic.reads.scan import check_reference, scan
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
    for batch, is_whole in _batches(job.alignments, shard.blocks):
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
                if job.all_sites or not is_whole[sample]:  # the reads that differ may be elsewhere
                    positions = pileup.covered()
                else:
                    positions = pileup.differing(found, int(batch.first_read[sample]))
                shown = contains(shard.shown, keys := batch.keys_of(positions))
                keys, positions = keys[shown], positions[shown]
            tallies[sample].append(Tally(keys, batch.reference[positions], pileup.tally(positions)))
    parts = [_rows(_summed(tallies.pop()), len(tallies), job, given) for _ in range(len(tallies))]
    rows = parts[0]
    if len(parts) > 1:
        rows = np.concatenate(parts[::-1], dtype=COUNT)
        rows = rows.take(rows["key"].argsort(kind="stable"))
    return Counted(rows, batch.fates)


def _batches(alignments: Alignments, spans: Spans) -> Iterator[tuple[Batch, Array]]:
    """The reads in batches of bounded size, with mates merged, and the samples that each has whole.

    A read that waits for its mate is held over to the next batch. There is always a last one.
    """
    buffer, begun = Buffer.emptied(), np.zeros(len(alignments.samples), np.bool_)
    last_files = np.zeros(len(begun), np.int64)
    for group in alignments.groups:
        last_files[group.sample] = group.file
    for file in chain(fill(buffer, alignments, spans, _MARGIN, spans), [len(alignments.sources)]):
        order = order_of(buffer.reads)
        reads = buffer.reads if order is None else buffer.reads.take(order)
        firsts = reads["sample"].searchsorted(np.arange(len(begun) + 1))
        held = np.concatenate(
            [merge_mates(buffer.store.data, reads[a:b]) for a, b in pairwise(firsts)]
        )
        is_whole = ~begun & (last_files < file)
        if file == len(alignments.sources):
            yield assemble(buffer, alignments, reads), is_whole
            return
        held &= (reads["file"] == file) & (reads["end"] > buffer.reads["start"][-1])
        yield assemble(buffer, alignments, reads.compress(~held)), is_whole
        begun |= np.diff(firsts) > 0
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
