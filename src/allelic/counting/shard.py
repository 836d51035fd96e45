"""Counting one shard: a pure function of the files and the shard."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from allelic.counting.mates import merge_mates
from allelic.counting.pileup import ANY_BASE, COUNT, Pileup
from allelic.files.panel import Panel
from allelic.jit.compiled import Array
from allelic.reads.alignments import Alignments
from allelic.reads.batch import Batch, Positions, load_batch
from allelic.reads.plan import plan_shards
from allelic.reads.records import Fates, N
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


class Counted(NamedTuple):
    rows: Array  # COUNT rows, by key and then by sample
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
    batch = load_batch(job.alignments, shard.blocks, margin=_MARGIN)
    found = scan(batch)
    check_reference(batch, found)
    given = _given_rows(batch, shard, job.alignments.reference) if job.given_sites else None
    parts = []
    for sample in range(len(job.alignments.samples)):
        pileup = Pileup.of(batch, sample, job.least_quality)
        merge_mates(pileup.data, pileup.reads)
        if given is None:
            rows = _count_found(
                batch, pileup, _candidates(job, batch, found, pileup, sample), shard
            )
        else:
            rows = _count_given(batch, pileup, given)
        rows["sample"] = sample
        parts.append(rows)
    if len(parts) > 1:
        rows = np.concatenate(parts, dtype=COUNT)
        rows = rows.take(rows["key"].argsort(kind="stable"))
    return Counted(rows, batch.fates)


def _candidates(job: Job, batch: Batch, found: Differences, pileup: Pileup, sample: int) -> Array:
    if job.all_sites:
        return every_key(merged(np.column_stack([pileup.reads["start"], pileup.reads["end"]])))
    return pileup.differing(found, int(batch.first_read[sample]))


def _count_found(batch: Batch, pileup: Pileup, positions: Positions, shard: Shard) -> Array:
    keys = batch.keys_of(positions)
    shown = contains(shard.shown, keys)
    rows = np.zeros(shown.sum(), COUNT)
    rows["key"], rows["alt"] = keys[shown], ANY_BASE
    pileup.fill(positions[shown], rows)
    return rows if rows["depth"].all() else rows.compress(rows["depth"] > 0)


def _count_given(batch: Batch, pileup: Pileup, given: Array) -> Array:
    positions, near = _near_reads(batch, given["key"])
    counted, rows = given.compress(near), given.copy()
    pileup.fill(positions[near], counted)
    # With no reads, the first of the panel's bases stands for the commonest.
    rows["alt"] = np.where(rows["alt"] == ANY_BASE, N, rows["alt"] & -rows["alt"])
    rows[near] = counted
    return rows


def _near_reads(batch: Batch, keys: Keys) -> tuple[Array, Array]:
    """The keys' positions in the batch, and which of them it really holds."""
    positions = batch.positions_of(keys)
    near = positions < len(batch.reference)
    near[near] = batch.keys_of(positions[near]) == keys[near]
    return positions, near


def _given_rows(batch: Batch, shard: Shard, reference: Reference) -> Array:
    """A row for each position shown, with its reference base and the choice of other bases."""
    keys = every_key(shard.shown)
    rows = np.zeros(len(keys), COUNT)
    positions, near = _near_reads(batch, keys)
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
