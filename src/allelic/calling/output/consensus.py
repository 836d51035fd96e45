"""Each sample's own sequence over a shard: what its reads settle, and N elsewhere."""

import math
from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.alleles import Alleles
from allelic.calling.evidence.depth import fragment_depths
from allelic.calling.inference import Inference
from allelic.calling.output.fields import Shown
from allelic.calling.output.filters import FLAGS
from allelic.files.text import constant
from allelic.genetics.ploidy import Ploidy
from allelic.jit.compiled import Array
from allelic.reads.batch import Batch
from allelic.reads.records import BASES, DELETE, N
from allelic.reads.scan import SUBSTITUTE, Differences
from allelic.reads.spans import Spans, contains

_DOUBT = 0.01  # a base is settled from GQ 20 on
_LEAST_FRAGMENTS = 5  # fewer may have strayed from another sample of the run
_EVEN = 0.4  # the share from which a haploid's second allele is written too
_UNSETTLING = FLAGS["LowComplexity"] | FLAGS["NoSupport"]
_LETTERS = constant(BASES)


class Edit(NamedTuple):
    key: int
    length: int  # of the reference that it replaces
    letters: bytes


def consensus_edits(
    batch: Batch,
    found: Differences,
    inference: Inference,
    shown: Shown,
    spans: Spans,
    ploidy: Ploidy,
) -> list[list[Edit]]:
    """By sample, in order: its stretches of reference, and its alleles. The rest is unknown."""
    keys = batch.keys_of(np.arange(len(batch.reference)))
    steps = ploidy.steps_at(keys)
    is_wanted = contains(spans, keys)
    edits = []
    for sample in range(len(batch.first_read) - 1):
        needed = np.array([_needed(copies) for copies in ploidy.copies[:, sample].tolist()])
        settled = _is_reference(batch, found, inference, sample, needed[steps]) & is_wanted
        alleles = []
        for site, position in enumerate(shown.sites.rows["position"].tolist()):
            if letters := _letters(shown, site, sample):
                length = int(shown.sites.rows["length"][site])
                settled[position : position + length] = False
                if is_wanted[position]:
                    alleles.append(Edit(int(keys[position]), length, letters))
        edges = np.flatnonzero(np.diff(settled, prepend=False, append=False)).reshape(-1, 2)
        stretches = [
            Edit(int(keys[start]), end - start, _LETTERS[batch.reference[start:end]].tobytes())
            for start, end in edges.tolist()
        ]
        edits.append(sorted(alleles + stretches))
    return edits


def _needed(ploidy: int) -> float:
    """The fragments that would show one copy of another allele, but for the doubt."""
    if ploidy <= 1:
        return _LEAST_FRAGMENTS if ploidy else math.inf
    return max(_LEAST_FRAGMENTS, math.log(_DOUBT) / math.log(1 - 1 / ploidy))


def _is_reference(
    batch: Batch, found: Differences, inference: Inference, sample: int, needed: Array
) -> Array:
    """By position, whether enough fragments show the reference, and no locus doubts it."""
    first, last = found.first[batch.first_read[sample : sample + 2]]
    rows, (_, agreeing) = found.rows[first:last], fragment_depths(batch, sample)
    substituted = rows["position"][rows["kind"] == SUBSTITUTE]
    differing = np.bincount(substituted, minlength=len(agreeing))
    settled: Array = (agreeing - differing // 2 >= needed) & (batch.reference != N)
    hypotheses, calls = inference.likelihoods.of, inference.posteriors.calls[:, sample]
    for locus in hypotheses.loci[(calls["best"] == 0) & (calls["confidence"] < 1 - _DOUBT)]:
        _unsettle(hypotheses.alleles[locus["first_allele"] :][: locus["alleles"]], settled)
    return settled


def _unsettle(alleles: Alleles, settled: Array) -> None:
    for position, kind, length in alleles[["position", "kind", "length"]].tolist():
        start, size = (position + 1, length) if kind == DELETE else (position, 1)
        settled[start : start + size] = False


def _letters(shown: Shown, site: int, sample: int) -> bytes:
    """What stands for a site's REF, or nothing where the reference's own bases may."""
    view, (_, ends, text) = shown.views[site, sample], shown.sites.labels
    _, ref, alts = text[ends[site - 1] if site else 0 : ends[site]].tobytes().split(b"\t")
    alleles = [ref, *alts.split(b",")]
    reads = shown.marginals.depths[view["first_allele"] :][: len(alleles)].sum(axis=1)
    called = set(shown.marginals.called[site, sample, : view["ploidy"]].tolist())
    is_even = view["ploidy"] == 1 and (
        view["pooled"] or shown.objections[site, sample] & FLAGS["Mixed"]
    )
    if is_even:
        called |= set(np.flatnonzero(reads >= max(_EVEN * reads.sum(), _LEAST_FRAGMENTS)).tolist())
    if not view["known"] or (called == {0} and view["confidence"] >= 1 - _DOUBT):
        return b""
    is_sure = view["confidence"] >= 1 - _DOUBT or (is_even and len(called) > 1)
    if not is_sure or view["depth"] < _LEAST_FRAGMENTS or shown.verdicts[site] & _UNSETTLING:
        return b"N" * len(ref)
    spelled = [alleles[allele] for allele in sorted(called, key=lambda each: -reads[each])]
    if len(set(map(len, spelled))) > 1:  # no letter stands for either of two lengths
        return b"" if 0 in called and view["ploidy"] > 1 else spelled[0]
    codes = [[BASES.index(letter) for letter in each.decode()] for each in spelled]
    return _LETTERS[np.bitwise_or.reduce(codes)].tobytes()  # BAM's codes are IUPAC's, as bits
