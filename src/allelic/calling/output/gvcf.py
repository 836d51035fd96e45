"""What a gVCF adds to the calls: weak alleles, and blocks that say how sure the reference is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from allelic.calling.evidence.depth import fragment_depths
from allelic.calling.inference import Design, Inference, block_size
from allelic.calling.model.header_line import rates_line
from allelic.calling.model.whole import Model
from allelic.calling.output import fields
from allelic.calling.output.marginals import marginalise
from allelic.calling.output.reference_evidence import Margins, reference_margins
from allelic.calling.output.sites import Sites, find_sites
from allelic.files import records
from allelic.files.records import Column, Field, Records, concatenate
from allelic.files.text import MISSING, constant
from allelic.genetics.ploidy import Ploidy
from allelic.jit.compiled import Array, kernel, row_type
from allelic.reads.batch import Batch
from allelic.reads.records import BASES, Codes, N
from allelic.reads.spans import LAST_KEY, POSITION_MASK, Keys, Spans

_WEAK = "RefCall"  # DeepVariant's name
_TOP_GQ, _TOP_PL = fields.TOP_GQ, fields.TOP_PL
_RATIO = 10 ** (np.arange(_TOP_PL, -_TOP_PL - 1, -1) / 10)  # by a margin in Phred, plus _TOP_PL
# Each reference read adds 3. A cohort's prior can outweigh the first few, so they have a band each,
# and a child's new mutation needs parents from about 45. One from 60 triples a 30x file.
_BAND = np.searchsorted([1, 5, 8, 10, 14, 20, 30, 45], np.arange(_TOP_GQ + 1), "right")
_BLOCK = row_type(start="i8", size="i8", reads="i8", depth="i4", quality="i4", ploidy="i4")


class Called(NamedTuple):
    inference: Inference
    sites: Sites
    records: Records


def gvcf_definitions(model: Model) -> list[str]:
    """The further lines of its header."""
    return [
        f'FILTER=<ID={_WEAK},Description="Too weak to call in this sample, but kept for a cohort">',
        'ALT=<ID=NON_REF,Description="Any allele not listed">',
        rates_line(model.variation[0]),
    ]


def as_gvcf(
    batch: Batch,
    called: Called,
    weak: Inference,
    shown: Spans,
    model: Model,
    design: Design,
    contigs: tuple[str, ...],
) -> tuple[Records, Keys]:
    """The calls, then the weak alleles, then the blocks between them, and the keys of all."""
    both = called, _uncalled(batch, weak, design.ploidy, called.records.fields, contigs)
    sites = np.concatenate([each.sites.rows for each in both], dtype=called.sites.rows.dtype)
    keys, blocks = _blocks(batch, called.inference, sites, shown, model, design.ploidy, contigs)
    parts = [*map(_with_paralogs, both), called.records._replace(columns=blocks)]
    return concatenate(parts), np.concatenate([*(each.sites.labels.keys for each in both), keys])


def _uncalled(
    batch: Batch, weak: Inference, ploidy: Ploidy, wanted: Sequence[Field], contigs: tuple[str, ...]
) -> Called:
    sites = find_sites(batch, weak, snvs_only=False)
    none = np.zeros(len(sites.rows), np.int64)
    shares = batch.shares_at(none, sites.rows["position"])[:, None]
    shown = fields.Shown(sites, marginalise(weak, sites, ploidy), none[:, None], none, shares)
    table = fields.tabulate(shown, tuple(wanted), contigs)
    filters = {records.FILTER: Column.of_texts([_WEAK]).take(none)}
    return Called(weak, sites, table._replace(columns={**table.columns, **filters}))


def _with_paralogs(called: Called) -> Records:
    """For a cohort's prior: a paralog's alleles, and a contaminant's, recur as true ones do."""
    inference, cells = called.inference, (called.sites.rows["locus"], 0)
    chances = (
        inference.likelihoods.paralogous[cells] + inference.findings.cells["contaminant"][cells]
    )
    column = Column.of(chances, chances >= 10.0**-fields.PARALOG.decimals)
    return called.records._replace(columns={**called.records.columns, fields.PARALOG: column})


def _blocks(
    batch: Batch,
    inference: Inference,
    sites: Array,
    shown: Array,
    model: Model,
    ploidy: Ploidy,
    contigs: tuple[str, ...],
) -> tuple[Array, dict[Field, Column]]:
    """The keys and fields of blocks of covered positions outside every record.

    A block ends where GQ moves to another band, and has the least GQ of its positions. Its
    likelihoods are their mean, which is what it tells of any one of them. A position whose reads
    favour another allele is a block of its own.
    """
    copies, breaks = _territory(batch, sites, shown, ploidy, block_size(model))
    depth, trusted = fragment_depths(batch, 0)
    margins = reference_margins(inference, model, copies, trusted)
    blocks, ratios = np.empty(len(copies), _BLOCK), np.empty(margins.likelihoods.shape)
    count = _find_blocks(batch.reference, depth, margins, copies, breaks, blocks, ratios)
    blocks, keys = blocks[:count], batch.keys_of(blocks["start"][:count])

    ploidies, alike = blocks["ploidy"][:, None], np.zeros(count, np.int64)
    means = ratios[:count] / blocks["size"][:, None]
    phreds = np.column_stack([alike, np.rint(-10 * np.log10(means)).astype(np.int64)])
    is_genotype = np.arange(phreds.shape[1]) <= ploidies
    phreds -= phreds.min(axis=1, where=is_genotype, initial=0, keepdims=True)
    genotypes = np.where(blocks["quality"], 0, MISSING).repeat(blocks["ploidy"])
    shares = batch.shares_at(alike, blocks["start"])
    return keys, fields.place_columns(keys, contigs) | {
        records.REF: Column.of(constant(BASES)[batch.reference[blocks["start"]]]),
        records.ALT: Column.of_texts(["<NON_REF>"]).take(alike),
        records.FILTER: Column.of_texts(["PASS"]).take(alike),
        fields.END: Column.of((keys & POSITION_MASK) + blocks["size"]),
        fields.GT: Column(genotypes, ploidies),
        fields.GQ: Column.of(blocks["quality"]),
        fields.DP: Column.of((blocks["reads"] + blocks["size"] // 2) // blocks["size"]),
        fields.MIN_DP: Column.of(blocks["depth"]),
        fields.THIN: Column.of(shares, shares < 1),
        fields.PL: Column(phreds[is_genotype].clip(max=_TOP_PL), ploidies + 1),
    }


def _territory(
    batch: Batch, sites: Array, shown: Array, ploidy: Ploidy, grid: int
) -> tuple[Array, Array]:
    """By position: the ploidy, or 0 where no block may lie, and whether a block must start."""
    copies = np.zeros(len(batch.reference), np.int8)
    breaks = np.zeros(len(batch.reference), np.bool_)
    steps = np.r_[ploidy.starts, LAST_KEY]
    for start, end in shown.tolist():
        for step in range(steps.searchsorted(start, "right") - 1, steps.searchsorted(end)):
            low, high = batch.positions_of(np.clip(steps[step : step + 2], start, end))
            copies[low:high], breaks[low : low + 1] = ploidy.copies[step, 0], True
    for position, length in sites[["position", "length"]].tolist():
        copies[position : position + length] = 0
    starts = batch.island_starts
    for key, start, end in zip(batch.island_keys, starts, starts[1:], strict=False):
        breaks[start + -key % grid : end : grid] = True  # wherever a shard could start
    return copies, breaks


@kernel
def _find_blocks(
    reference: Codes,
    depth: Array,
    margins: Margins,
    ploidy: Array,
    breaks: Array,
    blocks: Array,
    ratios: Array,
) -> int:
    """``ratios`` gets each block's sums of the likelihoods, against the reference's."""
    count = 0
    for position in range(len(ploidy)):
        if ploidy[position] == 0 or depth[position] == 0 or reference[position] == N:
            continue
        here, quality = margins.likelihoods[position], int(margins.posteriors[position])
        for index in range(ploidy[position]):
            quality = max(min(quality, here[index]), 0)
        block = blocks[max(count - 1, 0)]
        follows = count > 0 and block.start + block.size == position and not breaks[position]
        follows = follows and here[0] >= 0 and ratios[count - 1, 0] <= block.size
        if not (follows and _BAND[block.quality] == _BAND[quality]):
            block, count = blocks[count], count + 1
            block.start, block.size, block.reads, block.ploidy = position, 0, 0, ploidy[position]
            block.depth, block.quality = depth[position], quality
            for index in range(ratios.shape[1]):
                ratios[count - 1, index] = index >= ploidy[position]
        for index in range(ploidy[position]):
            ratios[count - 1, index] += _RATIO[min(here[index], _TOP_PL) + _TOP_PL]
        block.size += 1
        block.reads += depth[position]
        block.depth, block.quality = min(block.depth, depth[position]), min(block.quality, quality)
    return count
