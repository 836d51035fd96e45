"""Everything that the caller weighed at one position, gathered for a person to read."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.candidates import Candidates, find_candidates
from allelic.calling.discovery.loci import MARGIN, REACH
from allelic.calling.evidence.fragments import TELLING
from allelic.calling.inference import Inference, block_size, infer, prepare, with_neighbours
from allelic.calling.likelihood.cells import weigh_fractions
from allelic.calling.model.variation import UNSEEN
from allelic.calling.model.whole import Model
from allelic.calling.shard import Job, call_shard, make_shards
from allelic.errors import UsageError
from allelic.files.regions import region_spans
from allelic.jit.compiled import Array
from allelic.reads.batch import Batch, load_batch
from allelic.reads.records import BASES, DELETE, INSERT, Fates
from allelic.reads.reference import Reference
from allelic.reads.spans import POSITION_MASK, rounded_out
from allelic.reads.stream import fates_at


class SampleView(NamedTuple):
    ploidy: int
    fragments: int
    support: Array  # (haplotypes, strands) fragments that favour one haplotype
    genotypes: list[tuple[int, ...]]  # in VCF order
    log_likelihoods: Array  # (genotypes, explanations), each artefact's rate included
    posteriors: Array  # (genotypes,)
    pool: Sequence[tuple[int, float, float]] = ()  # haplotypes, their fractions and their chances


class Explanation(NamedTuple):
    fates: Fates  # of the reads that overlap the position
    records: list[str]  # that the position's locus gives
    is_candidate: bool  # if not, the locus was made only to be explained
    haplotypes: list[str]  # none if no read differs from the reference here
    samples: list[SampleView]


def locate(site: str | tuple[str, int], reference: Reference) -> tuple[str, int]:
    """A site's name and key."""
    name = site if isinstance(site, str) else "{}:{}".format(*site)
    spans = region_spans(reference, site if isinstance(site, str) else [(*site, site[1])], None)
    if spans is None or spans[-1, 1] - spans[0, 0] != 1:
        raise UsageError(f"only one position can be explained, such as chr1:1000, not {name}")
    return name, int(spans[0, 0])


def explain_position(job: Job, key: int) -> Explanation:
    alignments, model, design = job.alignments, job.model, job.design
    fates = fates_at(alignments, key)

    spans = rounded_out(np.array([[max(key - REACH, 0), key + REACH]]), block_size(model))
    batch = load_batch(alignments, spans, margin=MARGIN)
    found, position = prepare(batch, design), int(batch.positions_of(np.array([key]))[0])
    for all_at in (None, position) if fates[0] else ():
        candidates = find_candidates(batch, found, model, design.ploidy.highest, all_at=all_at)
        inference = infer(batch, found, candidates, spans, model, design)
        inference = with_neighbours(inference, batch, model, design)
        loci = inference.likelihoods.of.loci
        for number in np.flatnonzero((loci["start"] <= position) & (position < loci["end"]))[:1]:
            names = _haplotype_names(batch, inference, number)
            views = [
                _view(inference, model, number, sample) for sample in range(len(model.libraries))
            ]
            span = batch.keys_of(np.array([[loci["start"][number], loci["end"][number]]]))
            texts = (call_shard(job, shard).rendered for shard in make_shards(job, span, None))
            return Explanation(
                fates, b"".join(texts).decode().splitlines(), all_at is None, names, views
            )
    return Explanation(fates, [], False, [], [])


def _haplotype_names(batch: Batch, inference: Inference, number: int) -> list[str]:
    locus, (masks, first) = (
        inference.likelihoods.of.loci[number],
        inference.likelihoods.of.haplotypes,
    )
    alleles = inference.candidates.alleles[locus["first_allele"] :][: locus["alleles"]]
    names = [_allele_name(batch, inference.candidates, allele) for allele in alleles]
    return [
        "any other"
        if mask == UNSEEN
        else " + ".join(n for bit, n in enumerate(names) if mask >> bit & 1) or "reference"
        for mask in masks[first[number] : first[number + 1]].tolist()
    ]


def _allele_name(batch: Batch, candidates: Candidates, allele: np.void) -> str:
    position, length, kind = int(allele["position"]), int(allele["length"]), allele["kind"]
    ref = batch.reference[position : position + 1 + length * (kind == DELETE)]
    inserted = candidates.pool[allele["inserted"] :][: length * (kind == INSERT)]
    alt = [ref[0], *inserted] if kind in (INSERT, DELETE) else [allele["base"]]
    place = (int(batch.keys_of(np.array([position]))[0]) & POSITION_MASK) + 1
    return f"{place} {'>'.join(''.join(BASES[code] for code in codes) for codes in (ref, alt))}"


def _view(inference: Inference, model: Model, number: int, sample: int) -> SampleView:
    hypotheses, evidence, cell = inference.likelihoods.of, inference.evidence, (number, sample)
    ploidy, count = int(hypotheses.ploidy[cell]), int(evidence.sizes[cell])
    size = int(np.diff(hypotheses.haplotypes.first)[number])
    table = evidence.likelihoods[evidence.first_likelihood[cell] :][: count * size]
    telling = table.reshape(count, size) > TELLING
    telling &= telling.sum(axis=1, keepdims=True) == 1
    strands = evidence.fragments["strand"][evidence.first[cell] :][:count, None] == np.arange(2)
    support = telling.T.astype(int) @ strands
    if not (ploidy and count):
        return SampleView(ploidy, count, support, [], np.empty(0), np.empty(0))

    genotypes = sorted(combinations_with_replacement(range(size), ploidy), key=lambda g: g[::-1])
    fractions = np.array([np.bincount(each, minlength=size) / ploidy for each in genotypes])
    logs, shares = weigh_fractions(hypotheses, evidence, model.libraries, cell, fractions)
    with np.errstate(divide="ignore"):
        logs = np.log(shares) + logs[:, None]
    posteriors = inference.posteriors.probabilities[hypotheses.first[cell] :][: len(genotypes)]
    pool = []
    if pools := inference.pools:
        own = (pools.shares["locus"] == number) & (pools.shares["sample"] == sample)
        own &= pools.shares["haplotype"] > 0
        fitted = pools.shares[own][["haplotype", "fraction"]].tolist()
        pool = [(*each, 1 - absent) for each, absent in zip(fitted, pools.absent[own], strict=True)]
    return SampleView(ploidy, count, support, genotypes, logs, posteriors, pool)
