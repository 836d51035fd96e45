"""How many copies of each place each sample has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from allelic.errors import AllelicError, UsageError
from allelic.genetics.ploidy_rules import ANY, POOL, PloidyChoice, Rule, mapped_rules, ploidy_rules
from allelic.genetics.ploidy_sexes import SexChoice, read_sexes, sex_of
from allelic.jit.compiled import Array
from allelic.reads.reference import Reference
from allelic.reads.spans import CONTIG_SHIFT, LAST_KEY, Keys


@dataclass(frozen=True)
class Ploidy:
    """A step function of the key: ``copies[i]``, by sample, holds from ``starts[i]`` on."""

    starts: Keys
    copies: Array  # 1 in a pool, whose genotype is its commonest haplotype
    pooled: Array

    @property
    def highest(self) -> int:
        return max(int(self.copies.max()), 1)

    def at(self, keys: Keys) -> Array:
        """(keys, samples)"""
        return self.copies.take(self.steps_at(keys), axis=0).astype(np.int64)

    def pooled_at(self, keys: Keys) -> Array:
        """(keys, samples)"""
        return self.pooled.take(self.steps_at(keys), axis=0)

    def pools_among(self, starts: Keys, lengths: Array) -> bool:
        """Whether a pool lies anywhere from the first of these stretches to the last."""
        first, last = self.steps_at(np.array([starts[0], starts[-1] + lengths[-1]]))
        return bool(self.pooled[first : last + 1].any())

    def steps_at(self, keys: Keys) -> Array:
        steps: Array = (self.starts.searchsorted(keys, "right") - 1).clip(0)
        return steps


def resolve_ploidy(
    ploidy: PloidyChoice,
    sexes: SexChoice | None,
    reference: Reference,
    samples: Sequence[str],
    otherwise: Mapping[str, str] | None = None,
) -> Ploidy:
    """Apply the user's rules to a run. Whatever they leave out is diploid.

    ``otherwise`` has the sexes that are known, for want of ``sexes``.
    """
    if isinstance(ploidy, Mapping):
        rules = mapped_rules(ploidy, reference.numbers, samples)
    else:
        rules = ploidy_rules(ploidy, reference)
    known = [rule for rule in rules if rule.contig == ANY or rule.contig in reference.numbers]
    sex = (otherwise or {}) if sexes is None else read_sexes(sexes, samples)
    spans = np.array([_span(rule, reference) for rule in known], np.int64).reshape(-1, 2)
    starts = np.unique(np.r_[0, spans[spans < LAST_KEY]])
    copies = np.full((len(starts), len(samples)), 2, np.int8)
    members = {who: _members(who, samples, sex) for who in {rule.who for rule in known}}
    if members and not any(chosen.any() or sex_of(who) for who, chosen in members.items()):
        raise AllelicError(f"{ploidy} names none of the samples, such as {samples[0]}")
    for rule, (first, last) in zip(known, starts.searchsorted(spans), strict=True):
        copies[first:last, members[rule.who]] = rule.copies
    return Ploidy(starts, np.abs(copies), copies == POOL)


def _span(rule: Rule, reference: Reference) -> tuple[int, int]:
    if rule.contig == ANY:
        return 0, LAST_KEY
    origin = reference.numbers[rule.contig] << CONTIG_SHIFT
    return origin + rule.start - 1, origin + rule.end


def _members(who: str, samples: Sequence[str], sexes: Mapping[str, str]) -> Array:
    if who == ANY or who in samples or not (sex := sex_of(who)):
        return np.array([who in (ANY, sample) for sample in samples])
    for sample in (sample for sample in samples if sample not in sexes):
        raise UsageError(
            f"this `ploidy` depends on sex, which the reads of {sample} do not tell: give `sex` "
            "M, F or a table"
        )
    return np.array([sexes[sample] == sex for sample in samples])
