"""Everything that the caller weighed at one position, gathered for a person to read."""

from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.candidates import Candidates, find_candidates
from allelic.calling.discovery.haplotypes import UNSEEN, Haplotypes
from allelic.calling.discovery.loci import MARGIN, REACH
from allelic.calling.evidence.fragments import TELLING, Evidence
from allelic.calling.genotyping.genotypes import new_genotypes
from allelic.calling.genotyping.mixture import new_scratch, set_likelihoods
from allelic.calling.inference import Inference, block_size, infer, prepare
from allelic.calling.shard import Job, call_shard, make_shards
from allelic.jit.compiled import Array
from allelic.reads.batch import Batch, load_batch, read_span
from allelic.reads.pile import Pile, Query
from allelic.reads.records import BASES, DELETE, INSERT
from allelic.reads.spans import POSITION_MASK, rounded_out


class SampleView(NamedTuple):
    ploidy: int
    fragments: int
    support: Array  # (haplotypes, strands) fragments that favour one haplotype
    log_likelihoods: Array  # (genotypes, explanations), each artefact's prior included
    posteriors: Array  # (genotypes,)


class Explanation(NamedTuple):
    fates: Array  # of the reads that overlap the position
    records: list[str]  # that the position's locus gives
    is_candidate: bool  # if not, the locus was made only to be explained
    haplotypes: list[str]  # none if no read differs from the reference here
    samples: list[SampleView]


def explain_position(job: Job, key: int) -> Explanation:
    alignments, models, settings = job.alignments, job.models, job.settings
    pile = Pile.emptied()
    for source in alignments.sources:
        read_span(source, pile, Query(key, key + 1, 0, 0, key + 1, alignments.least_mapq))
    fates = pile.store.fates.copy()

    spans = rounded_out(np.array([[max(key - REACH, 0), key + REACH]]), block_size(models))
    batch = load_batch(alignments, spans, margin=MARGIN)
    found, position = prepare(batch, settings), int(batch.positions_of(np.array([key]))[0])
    for all_at in (None, position) if fates[0] else ():
        candidates = find_candidates(batch, found, models, settings.ploidy.highest, all_at=all_at)
        inference = infer(batch, found, candidates, spans, models, settings)
        loci = inference.loci
        for number in np.flatnonzero((loci["start"] <= position) & (position < loci["end"]))[:1]:
            names = _haplotype_names(batch, inference, number)
            views = [_view(inference, models, number, sample) for sample in range(len(models))]
            span = batch.keys_of(np.array([[loci["start"][number], loci["end"][number]]]))
            texts = (call_shard(job, shard).text for shard in make_shards(job, span, None))
            return Explanation(
                fates, b"".join(texts).decode().splitlines(), all_at is None, names, views
            )
    return Explanation(fates, [], False, [], [])


def _haplotype_names(batch: Batch, inference: Inference, number: int) -> list[str]:
    locus, (masks, first) = inference.loci[number], inference.haplotypes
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


def _view(inference: Inference, models: Array, number: int, sample: int) -> SampleView:
    """Weigh one cell again by itself, which leaves its whole table in the scratch space."""
    cell = number * len(models) + sample
    all_evidence, ploidy = inference.evidence, inference.genotypes.ploidy[cell : cell + 1]
    evidence = Evidence(
        *all_evidence[:2], *(column[cell : cell + 1] for column in all_evidence[2:])
    )
    haplotypes = Haplotypes(
        inference.haplotypes.masks, inference.haplotypes.first[number : number + 2]
    )
    genotypes = new_genotypes(haplotypes, ploidy[None])
    scratch = new_scratch(evidence, genotypes)
    candidates = inference.candidates._replace(coverage=inference.candidates.coverage[sample:])
    loci, model = inference.loci[number : number + 1], models[sample : sample + 1]
    set_likelihoods(candidates, loci, haplotypes, evidence, model, scratch, genotypes)

    count, size = int(evidence.sizes[0]), int(np.diff(haplotypes.first)[0])
    telling = (
        evidence.likelihoods[evidence.first_likelihood[0] :][: count * size].reshape(count, size)
        > TELLING
    )
    telling &= telling.sum(axis=1, keepdims=True) == 1
    strands = evidence.fragments["strand"][evidence.first[0] :][:count, None] == np.arange(2)
    start, end = inference.genotypes.first[number : number + 2]
    posteriors = inference.genotypes.posteriors[start:end].reshape(len(models), -1)[sample]
    with np.errstate(divide="ignore"):
        logs = np.log(scratch.table) + genotypes.log_likelihoods[:, None]
    support = telling.T.astype(int) @ strands
    return SampleView(int(ploidy[0]), count, support, logs, posteriors[: len(scratch.table)])
