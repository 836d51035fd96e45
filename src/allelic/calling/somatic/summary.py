"""What a run of ``somatic`` found, for programs and for people."""

from dataclasses import dataclass

import numpy as np

from allelic.calling.model.mutations import MULTIPLE, PLAIN_INDEL, SUBSTITUTIONS
from allelic.calling.model.whole import Model
from allelic.calling.priors.tumour import NORMAL
from allelic.calling.somatic.pair import Outcome
from allelic.calling.somatic.records import PASS, VERDICTS, has_record, verdicts_of
from allelic.jit.compiled import Array
from allelic.reads.fates import dropped_reads
from allelic.reads.records import Fate

SWAPPED = (
    "where the two samples differ, it is mostly the normal that looks like a tumour: they may be "
    "swapped"
)
_DAMAGE = {"oxidation": ("G", "T"), "deamination": ("C", "T")}


@dataclass(frozen=True, repr=False)
class SomaticSummary:
    """Its fields are the keys of the JSON. A share is None where the data cannot say."""

    samples: tuple[str, ...]  # the tumour, then any normal
    snvs: int
    multi_base: int
    indels: int
    filtered: dict[str, int]
    callable_bases: int
    mutations_per_megabase: float | None
    smallest_fraction: float | None
    purity: float | None
    tumour_in_normal: float | None
    contamination: float | None
    looks_swapped: bool
    spectrum: dict[str, int]
    libraries: tuple[dict[str, float], ...]  # each sample's depth, and its damage per base
    reads: dict[str, int]

    def __repr__(self) -> str:
        return f"<SomaticSummary of {self.samples[0]}: {self.snvs:,} SNVs, {self.indels:,} indels>"

    def __str__(self) -> str:
        filtered = ", ".join(f"{count:,} {name}" for name, count in self.filtered.items())
        dropped = ", ".join(
            f"{n:,} {reason}" for reason, n in self.reads.items() if reason != "used"
        )
        lines = [
            f"reads  {self.reads['used']:,} used; dropped: {dropped or 'none'}",
            f"calls  {self.snvs:,} SNVs, {self.multi_base:,} multi-base, {self.indels:,} indels in "
            f"{self.callable_bases / 1e6:,.2f} callable Mb",
            f"       filtered: {filtered or 'none'}",
            f"model  purity {percent(self.purity)}; tumour in the normal "
            f"{percent(self.tumour_in_normal)}; contamination {percent(self.contamination)}; "
            f"smallest fraction seen {percent(self.smallest_fraction)}",
            *(
                f"       {sample}: {each['depth']:,.0f}x; "
                + ", ".join(f"{name} {each[name]:.2%}" for name in _DAMAGE)
                for sample, each in zip(self.samples, self.libraries, strict=True)
            ),
        ]
        return "\n".join(lines)


def percent(share: float | None) -> str:
    return "unknown" if share is None else f"{100 * share:.2g}%" if share < 0.995 else "100%"


def summarise(samples: tuple[str, ...], model: Model, outcome: Outcome) -> SomaticSummary:
    rows, verdict = outcome.shown.rows, outcome.verdict
    verdicts = verdicts_of(rows, verdict.posteriors)
    counts = np.bincount(verdicts[has_record(rows, verdict.posteriors)], minlength=len(VERDICTS))
    by_class = np.bincount(rows["mutation"][verdicts == PASS], minlength=MULTIPLE + 1).tolist()
    territory, in_normal = verdict.territory, None
    if len(samples) > NORMAL and counts[PASS]:
        in_normal = verdict.fit.tumour.leak * (verdict.purity or 1)
    callable_bases = int(territory.callable_bases)
    in_callable = ((verdicts == PASS) & rows["is_callable"]).sum()
    return SomaticSummary(
        samples=samples,
        snvs=sum(by_class[:PLAIN_INDEL]),
        multi_base=by_class[MULTIPLE],
        indels=sum(by_class[PLAIN_INDEL:MULTIPLE]),
        filtered={name: n for name, n in zip(VERDICTS[1:], counts[1:].tolist(), strict=True) if n},
        callable_bases=callable_bases,
        mutations_per_megabase=_rounded(
            1e6 * in_callable / callable_bases if callable_bases else None
        ),
        smallest_fraction=_rounded(verdict.smallest_fraction),
        purity=_rounded(verdict.purity),
        tumour_in_normal=_rounded(in_normal),
        contamination=_rounded(verdict.contamination),
        looks_swapped=outcome.looks_swapped,
        spectrum=dict(zip(SUBSTITUTIONS, by_class, strict=False)),
        libraries=tuple(
            {"depth": round(territory.median_depth(sample), 1)}
            | _damage(model.profiles[model.sample_of_profile == sample])
            for sample in range(len(samples))
        ),
        reads={"used": int(outcome.fates[Fate.USED])} | dropped_reads(outcome.fates),
    )


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.3g}")


def _damage(profiles: Array) -> dict[str, float]:
    rates = profiles["damage"].reshape(-1, 4, 4, 4, 4).mean(axis=(0, 1, 3))
    return {
        name: round(float(rates["ACGT".index(before), "ACGT".index(after)]), 6)
        for name, (before, after) in _DAMAGE.items()
    }
