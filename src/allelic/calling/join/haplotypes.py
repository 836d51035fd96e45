"""Each locus's haplotypes: the combinations of its alleles that the samples' records give."""

from typing import NamedTuple

import numpy as np

from allelic.calling.discovery.haplotypes import LONGEST_SPELLING, Haplotypes, spell
from allelic.calling.discovery.loci import Loci, Locus, alleles_of
from allelic.calling.join.alleles import DROPPED, Listed, mask_of
from allelic.calling.join.cells import Cell, Cells
from allelic.calling.join.stored import call_of
from allelic.genetics.ploidy_rules import MOST_PLOIDY
from allelic.jit.compiled import Array, helper, kernel, row_type, subroutine
from allelic.reads.records import Codes, mixed

_VOTE = row_type(mask="i8", sequence="i8", weight="f8", locus="i4", sample="i4")
_FIRM, _WEAK = 1.0, 1e-5  # so that no number of weak alleles outvotes a called one


class _Ballot(NamedTuple):
    votes: Array
    filled: Array  # (1,)
    reference: Codes
    copies: Array  # the masks of one sample's called haplotypes
    bases: Codes  # scratch


def gather_haplotypes(
    listed: Listed, reference: Codes, loci: Loci, cells: Cells, most: Array
) -> Haplotypes:
    """The reference, and the commonest others up to each locus's ``most``.

    Samples may break one sequence into different alleles. The commonest way stands for all, and
    the others are noted in their ``cells``, as are the loci that had no room for a called one.
    """
    listings = np.r_[listed.first, len(listed.listings)]
    room = (listings[cells["last"]] - listings[cells["first"]]).sum()
    room *= 1 + int(listed.stored.rows["ploidy"].max())
    scratch = np.empty(MOST_PLOIDY, np.int64), np.empty(LONGEST_SPELLING, np.uint8)
    ballot = _Ballot(np.empty(room + len(loci), _VOTE), np.zeros(1, np.int64), reference, *scratch)
    _vote(listed, loci, cells, ballot)
    votes = ballot.votes[: ballot.filled[0]]

    masks, mask_of_vote = _pooled(votes, "mask")
    sequences, sequence_of_mask = _pooled(masks, "sequence")
    order = np.lexsort((-sequences["weight"], sequences["locus"]))
    locus = sequences["locus"][order]
    chosen = order[np.arange(len(order)) - locus.searchsorted(locus) < most[locus]]

    of_vote = sequence_of_mask[mask_of_vote]
    votes["sequence"] = sequences["mask"][of_vote]
    for vote in votes[(votes["sequence"] != votes["mask"]) & (votes["sequence"] != 0)]:
        cell = cells[vote["locus"], vote["sample"]]
        if not cell["own"] or vote["weight"] == _FIRM:
            cell["common"], cell["own"] = vote["sequence"], vote["mask"]
    lost = votes[~np.isin(of_vote, chosen) & (votes["weight"] == _FIRM)]
    cells["is_crowded"][lost["locus"], lost["sample"]] = True
    first = sequences["locus"][chosen].searchsorted(np.arange(len(loci) + 1))
    return Haplotypes(sequences["mask"][chosen], first)


def _pooled(votes: Array, by: str) -> tuple[Array, Array]:
    """The heaviest of each group of like votes, with the weight of all; and each vote's group."""
    order = np.lexsort((votes["mask"], -votes["weight"], votes[by], votes["locus"]))
    is_new = np.r_[True, (np.diff(votes[by][order]) != 0) | (np.diff(votes["locus"][order]) != 0)]
    pooled, groups = votes.take(order[is_new]), np.empty(len(votes), np.int64)
    groups[order] = is_new.cumsum() - 1
    pooled["weight"] = np.bincount(groups, votes["weight"])
    return pooled, groups


@helper
def _called_copies(listed: Listed, locus: Locus, cell: Cell, copies: Array) -> int:
    """Set the alleles that a sample's GTs put on each copy, and return those on every copy."""
    ploidy = 0
    for copy in range(MOST_PLOIDY):
        copies[copy] = 0
    for row in range(cell.first, cell.last):
        record = listed.stored.rows[row]
        if not record.is_block:
            called, ploidy = call_of(listed.stored, record), max(ploidy, record.ploidy)
            for copy in range(record.ploidy):
                copies[copy] |= max(mask_of(listed, row, called[copy], locus), 0)
    shared = copies[0]
    for copy in range(1, ploidy):
        shared &= copies[copy]
    return int(shared)


@subroutine
def _add(
    listed: Listed, locus: Locus, mask: int, others: int, weight: float, ballot: _Ballot
) -> None:
    """Vote for some alleles with the others on their haplotype, or alone if they overlap them."""
    alleles, span = alleles_of(listed.alleles, locus), (locus.start, locus.end)
    vote = ballot.votes[ballot.filled[0]]
    for attempt in (mask | others, mask):
        size = spell(ballot.reference, alleles, listed.pool, attempt, span, ballot.bases)
        if size >= 0:
            vote.mask, vote.weight, vote.sequence = attempt, weight, size
            for index in range(size):
                vote.sequence = mixed(vote.sequence, ballot.bases[index])
            ballot.filled[0] += 1
            return


@helper
def _sample_votes(listed: Listed, locus: Locus, cell: Cell, ballot: _Ballot) -> None:
    """For each called copy and each other allele, and for those that its reads favour together."""
    shared = _called_copies(listed, locus, cell, ballot.copies)
    favoured, last, last_weight = 0, 0, 0.0
    for row in range(cell.first, cell.last):
        record = listed.stored.rows[row]
        for allele in range(1, 0 if record.is_block else record.alleles):
            mask, is_called = mask_of(listed, row, allele, locus), False
            listing = listed.listings[listed.first[row] + allele]
            cell.is_crowded |= mask == DROPPED and listing.firm
            if mask <= 0:
                continue
            for copy in range(record.ploidy):
                if call_of(listed.stored, record)[copy] == allele:
                    _add(listed, locus, mask, ballot.copies[copy], _FIRM, ballot)
                    is_called = True
            if not is_called:
                weight = _FIRM if listing.firm else _WEAK
                _add(listed, locus, mask, shared, weight, ballot)
                if listing.log_ratio > 0:
                    last, last_weight, favoured = mask, weight, favoured | mask
    if favoured != last:
        _add(listed, locus, last, favoured | shared, last_weight, ballot)


@kernel
def _vote(listed: Listed, loci: Loci, cells: Cells, ballot: _Ballot) -> None:
    for number in range(len(loci)):
        first = ballot.filled[0]
        _add(listed, loci[number], 0, 0, np.inf, ballot)
        for sample in range(cells.shape[1]):
            cell = cells[number, sample]
            if cell.has_records:
                _sample_votes(listed, loci[number], cell, ballot)
            for index in range(first, ballot.filled[0]):
                ballot.votes[index].locus, ballot.votes[index].sample = number, sample
            first = ballot.filled[0]
