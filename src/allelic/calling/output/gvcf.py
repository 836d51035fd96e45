"""A gVCF's reference blocks: how sure it is that nothing lies between the variants."""

import math

import numpy as np

from allelic.calling.inference import Inference, Settings, block_size
from allelic.calling.model import temper
from allelic.calling.output.fields import PHRED, TOP_GQ, TOP_PL, contig_names
from allelic.calling.output.sites import Sites
from allelic.files.lines import Lines
from allelic.files.text import COLON, COMMA, MISSING, NEWLINE, TAB, constant, put_number, put_text
from allelic.genetics.ploidy import Ploidy
from allelic.jit.compiled import Array, Row, helper, kernel, row_type
from allelic.reads.batch import Batch
from allelic.reads.records import BASES, DELETE, N
from allelic.reads.reference import Reference
from allelic.reads.scan import Differences, fill_depth
from allelic.reads.spans import LAST_KEY, POSITION_MASK

_BAND = np.searchsorted([1, 10, 20, 30], np.arange(TOP_GQ + 1), "right")
_WRONG_BASE = 1e-3
_LETTERS, _SLASH = constant(BASES), ord("/")
_ID, _ALT = constant("\t.\t"), constant("\t<NON_REF>\t.\tPASS\tEND=")
_FORMAT = constant("\tGT:GQ:DP:MIN_DP:PL")
_BLOCK = row_type(start="i8", size="i8", reads="i8", depth="i4", quality="i4", ploidy="i4")


def reference_blocks(
    batch: Batch,
    found: Differences,
    inference: Inference,
    sites: Sites,
    shown: Array,
    models: Array,
    settings: Settings,
    reference: Reference,
) -> Lines:
    """Blocks of covered positions outside every record, split where GQ moves to another band."""
    ploidy, breaks = _territory(batch, sites, shown, settings.ploidy, block_size(models))
    blocks, candidates = np.empty(len(ploidy), _BLOCK), inference.candidates
    count = _find_blocks(
        batch, found, candidates.keys, candidates.weights, models, ploidy, breaks, blocks
    )
    blocks, keys = blocks[:count], batch.keys_of(blocks["start"][:count])
    names, name_spans = contig_names(keys, reference.contigs)
    room = count * (100 + 8 * settings.ploidy.highest) + np.diff(name_spans).sum()
    lines = Lines(keys, np.empty(count, np.int64), np.empty(room, np.uint8))
    size = _write(blocks, batch.reference, names, name_spans, lines)
    return lines._replace(text=lines.text[:size])


def _territory(
    batch: Batch, sites: Sites, shown: Array, ploidy: Ploidy, grid: int
) -> tuple[Array, Array]:
    """By position: the ploidy, or 0 where no block may lie, and whether a block must start."""
    copies = np.zeros(len(batch.reference), np.int8)
    breaks = np.zeros(len(batch.reference), np.bool_)
    steps = np.r_[ploidy.starts, LAST_KEY]
    for start, end in shown.tolist():
        for step in range(steps.searchsorted(start, "right") - 1, steps.searchsorted(end)):
            low, high = batch.positions_of(np.clip(steps[step : step + 2], start, end))
            copies[low:high], breaks[low : low + 1] = ploidy.copies[step, 0], True
    positions, starts = batch.positions_of(sites.rows["key"]), batch.island_starts
    for position, length in zip(positions, sites.rows["length"], strict=True):
        copies[position : position + length] = 0
    for key, start, end in zip(batch.island_keys, starts, starts[1:], strict=False):
        breaks[start + -key % grid : end : grid] = True  # wherever a shard could start
    return copies, breaks


@helper
def _quality(model: Row, depth: int, against: float, ploidy: int) -> int:
    """The reference against one copy of another allele, for which every difference is counted."""
    per_read = -math.log(max(1 - 1 / ploidy, _WRONG_BASE)) if ploidy != 2 else math.log(2)
    return int(min(max(PHRED * temper(model, depth) * (depth * per_read - against), 0), TOP_GQ))


@kernel
def _find_blocks(
    batch: Batch,
    found: Differences,
    keys: Array,
    weights: Array,
    models: Array,
    ploidy: Array,
    breaks: Array,
    blocks: Array,
) -> int:
    depth, against = np.empty(len(ploidy), np.int32), np.zeros(len(ploidy), np.float32)
    fill_depth(batch.reads, found, 0, len(batch.reads), depth)
    for index in range(len(found.rows)):
        row = found.rows[index]
        if keys[index] >= 0:
            against[keys[index] >> 32] += weights[index]
        for position in range(row.position, row.position + row.length * (row.kind == DELETE)):
            against[position] += weights[index]
    count = 0
    for position in range(len(ploidy)):
        if ploidy[position] == 0 or depth[position] == 0 or batch.reference[position] == N:
            continue
        quality = _quality(models[0], depth[position], against[position], ploidy[position])
        block = blocks[max(count - 1, 0)]
        follows = count > 0 and block.start + block.size == position and not breaks[position]
        if not (follows and _BAND[block.quality] == _BAND[quality]):
            block, count = blocks[count], count + 1
            block.start, block.size, block.reads, block.ploidy = position, 0, 0, ploidy[position]
            block.depth, block.quality = depth[position], quality
        block.size += 1
        block.reads += depth[position]
        block.depth, block.quality = min(block.depth, depth[position]), min(block.quality, quality)
    return count


@kernel
def _write(blocks: Array, reference: Array, names: Array, name_spans: Array, lines: Lines) -> int:
    out, at = lines.text, 0
    for index in range(len(blocks)):
        block, position = blocks[index], lines.keys[index] & POSITION_MASK
        at = put_text(out, at, names[name_spans[index, 0] : name_spans[index, 1]])
        at = put_text(out, put_number(out, at, TAB, position + 1, 0), _ID)
        out[at] = _LETTERS[reference[block.start]]
        at = put_number(out, put_text(out, at + 1, _ALT), 0, position + block.size, 0)
        at = put_text(out, at, _FORMAT)
        for copy in range(block.ploidy):
            at = put_number(out, at, _SLASH if copy else TAB, 0 if block.quality else MISSING, 0)
        at = put_number(out, at, COLON, block.quality, 0)
        at = put_number(out, at, COLON, (block.reads + block.size // 2) // block.size, 0)
        at = put_number(out, at, COLON, block.depth, 0)
        for copies in range(block.ploidy + 1):
            # Every read speaks against a genotype without the reference, and ten times as loudly.
            phred = block.quality * (10 if 1 < copies == block.ploidy else copies)
            at = put_number(out, at, COMMA if copies else COLON, min(phred, TOP_PL), 0)
        out[at] = NEWLINE
        at = lines.ends[index] = at + 1
    return at
