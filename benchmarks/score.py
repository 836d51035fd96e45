"""Scores calls against a case's truth, whatever way either spells its variants.

    python -m benchmarks.score CASE calls.vcf.gz [--errors]

Truth and calls are replayed onto the reference from left to right. At each variant a replay forks:
leave it out, or put it on the haplotypes in each possible order. A replay dies once the two
sides spell different bases, and replays that have reached the same state merge. The one that has
used the most variants wins; those it left out are the misses and the false calls. So a wrong
genotype costs one of each. Only PASS records count, and only within the confident regions.
"""

import argparse
import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import permutations, takewhile
from pathlib import Path
from typing import NamedTuple

import pysam

from allelic.simulate import Case

TRUTH, CALLS = 0, 1
KINDS = ("snv", "indel")
MOST_REPLAYS = 2000


class Edit(NamedTuple):
    start: int
    end: int
    bases: str


class Variant(NamedTuple):
    contig: str
    position: int  # from 0
    side: int
    kind: str
    edits: tuple[Edit | None, ...]  # one for each haplotype
    quality: float
    genotype_quality: int | None

    @property
    def start(self) -> int:
        return min(edit.start for edit in self.edits if edit)


class Haplotype(NamedTuple):
    """How far each side has replayed one haplotype, and what only one of them has spelled yet."""

    reached: tuple[int, int]
    unmatched: tuple[str, str]

    def extended(self, side: int, bases: str, end: int) -> "Haplotype | None":
        """With more bases on one side, or None if they contradict the other."""
        mine, theirs = self.unmatched[side] + bases, self.unmatched[1 - side]
        shared = min(len(mine), len(theirs))
        if mine[:shared] != theirs[:shared]:
            return None
        order = 1 if side == TRUTH else -1
        reached, unmatched = (end, self.reached[1 - side]), (mine[shared:], theirs[shared:])
        return Haplotype(reached[::order], unmatched[::order])

    def advanced(self, reference: str, position: int) -> "Haplotype | None":
        """With both sides following the reference as far as ``position``."""
        haplotype: Haplotype | None = self
        for side, reached in enumerate(self.reached):
            if haplotype and reached < position:
                haplotype = haplotype.extended(side, reference[reached:position], position)
        return haplotype

    def edited(self, reference: str, side: int, edit: Edit | None) -> "Haplotype | None":
        if edit is None:
            return self
        if edit.start < self.reached[side]:
            return None
        return self.extended(
            side, reference[self.reached[side] : edit.start] + edit.bases, edit.end
        )


class Score(NamedTuple):
    """The confident variants of both sides, by whether the other side agrees."""

    matched: list[Variant]
    unmatched: list[Variant]

    def totals(self, kind: str) -> dict[str, int]:
        right, wrong = (Counter(v.side for v in group if v.kind == kind) for group in self)
        return {
            "truth": right[TRUTH] + wrong[TRUTH],
            "calls": right[CALLS] + wrong[CALLS],
            "missed": wrong[TRUTH],
            "false": wrong[CALLS],
            "errors": wrong.total(),
        }

    def errors(self) -> tuple[int, ...]:
        """Misses plus false calls, for SNVs and for indels."""
        return tuple(self.totals(kind)["errors"] for kind in KINDS)


def score(case: Case, calls: Path, *, least_quality: float = 0) -> Score:
    """Score the first sample's calls that have at least this QUAL."""
    variants = defaultdict(list)
    for variant in (*read_variants(case.truth, TRUTH), *read_variants(calls, CALLS)):
        if variant.side == TRUTH or variant.quality >= least_quality:
            variants[variant.contig].append(variant)
    result = Score([], [])
    with pysam.FastaFile(str(case.reference)) as fasta:
        for contig, bounds in read_confident(case.confident).items():
            ordered = sorted(variants[contig], key=lambda variant: variant.start)
            used = replay(fasta.fetch(contig).upper(), ordered) if ordered else set()
            for index, variant in enumerate(ordered):
                if _is_inside(variant, bounds):
                    (result.matched if index in used else result.unmatched).append(variant)
    return result


def confident_truth(case: Case) -> list[Variant]:
    bounds = read_confident(case.confident)
    return [v for v in read_variants(case.truth, TRUTH) if _is_inside(v, bounds[v.contig])]


def _is_inside(variant: Variant, bounds: list[int]) -> bool:
    return bisect.bisect_right(bounds, variant.position) % 2 == 1


def replay(reference: str, variants: list[Variant]) -> set[int]:
    """The indexes of the most variants with which both sides spell the same haplotypes."""
    ploidy = max(len(variant.edits) for variant in variants)
    # Each state keeps its best path: a count, and the indexes as a linked list.
    replays = {(Haplotype((0, 0), ("", "")),) * ploidy: (0, None)}
    for index, variant in enumerate(variants):
        replays = _advanced(replays, reference, variant.start)
        orders = dict.fromkeys(permutations((variant.edits * ploidy)[:ploidy]))
        forks = [
            (
                [h.edited(reference, variant.side, e) for h, e in zip(state, order, strict=True)],
                path,
            )
            for state, (count, used) in replays.items()
            for order, path in ((order, (count + 1, (index, used))) for order in orders)
        ]
        replays = _merged([*replays.items(), *forks])
    ends = _advanced(replays, reference, len(reference))
    _, used = max((path for state, path in ends.items() if _agrees(state)), key=lambda p: p[0])
    indexes = set()
    while used:
        index, used = used
        indexes.add(index)
    return indexes


def _agrees(state: Iterable[Haplotype]) -> bool:
    return all(h.reached[TRUTH] == h.reached[CALLS] and not any(h.unmatched) for h in state)


def _advanced(replays: dict, reference: str, position: int) -> dict:
    return _merged(
        ([haplotype.advanced(reference, position) for haplotype in state], path)
        for state, path in replays.items()
    )


def _merged(replays: Iterable[tuple]) -> dict:
    """The best path to each living state. The order of haplotypes does not matter."""
    best: dict = {}
    for haplotypes, path in replays:
        if all(haplotypes):
            state = tuple(sorted(haplotypes))
            if state not in best or path[0] > best[state][0]:
                best[state] = path
    if len(best) > MOST_REPLAYS:
        ranked = sorted(best, key=lambda state: (not _agrees(state), -best[state][0]))
        return {state: best[state] for state in ranked[:MOST_REPLAYS]}
    return best


def read_variants(path: Path, side: int) -> Iterator[Variant]:
    """The first sample's non-reference PASS genotypes. A multi-base substitution is its SNVs."""
    pysam.set_verbosity(0)
    with pysam.VariantFile(str(path)) as vcf:
        for record in vcf:
            if set(record.filter) - {"PASS"}:
                continue
            sample, ref, start = record.samples[0], record.ref.upper(), record.start
            alleles = [text.upper() if text and text.isalpha() else ref for text in sample.alleles]
            if all(len(allele) == len(ref) for allele in alleles):
                pieces = [
                    ("snv", start + i, ref[i], [a[i] for a in alleles]) for i in range(len(ref))
                ]
            else:
                pieces = [("indel", start, ref, alleles)]
            for kind, position, old, new in pieces:
                if any(edits := tuple(_edit(position, old, allele) for allele in new)):
                    qualities = record.qual or 0, sample.get("GQ")
                    yield Variant(record.contig, position, side, kind, edits, *qualities)


def _edit(position: int, old: str, new: str) -> Edit | None:
    """The least change that turns one allele into the other."""
    if old == new:
        return None
    suffix = _shared_start(old[::-1], new[::-1])
    prefix = _shared_start(old[: len(old) - suffix], new[: len(new) - suffix])
    return Edit(position + prefix, position + len(old) - suffix, new[prefix : len(new) - suffix])


def _shared_start(one: str, other: str) -> int:
    return len(list(takewhile(bool, map(str.__eq__, one, other))))


def read_confident(path: Path) -> dict[str, list[int]]:
    """Each contig's merged regions as start, end, start, end and so on."""
    rows = (line.split()[:3] for line in path.read_text().splitlines())
    bounds: dict[str, list[int]] = defaultdict(list)
    for contig, start, end in sorted((name, int(start), int(end)) for name, start, end in rows):
        if bounds[contig] and start <= bounds[contig][-1]:
            bounds[contig][-1] = max(end, bounds[contig][-1])
        else:
            bounds[contig] += [start, end]
    return bounds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.score", description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("calls", type=Path)
    parser.add_argument("--errors", action="store_true", help="list each miss and false call")
    args = parser.parse_args()
    result = score(Case(args.case), args.calls)
    for kind in KINDS:
        print(kind, *(f"{name}={count}" for name, count in result.totals(kind).items()))
    for variant in result.unmatched if args.errors else ():
        alleles = "/".join(f"-{e.end - e.start}+{e.bases}" if e else "ref" for e in variant.edits)
        error = "missed" if variant.side == TRUTH else "false"
        print(error, f"{variant.contig}:{variant.position + 1}", variant.kind, alleles, sep="\t")


if __name__ == "__main__":
    main()
