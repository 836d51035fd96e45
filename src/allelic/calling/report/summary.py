"""The closing summary of ``call``."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from allelic.calling.checks.samples import SEXES, Checks
from allelic.calling.discovery.alleles import TRANSITION, TRANSVERSION
from allelic.calling.discovery.loci import SNV
from allelic.calling.minor_alleles import usual_error_rates
from allelic.calling.model.variation import Variations
from allelic.calling.model.whole import Model
from allelic.calling.output.filters import FLAGS
from allelic.calling.output.statistics import Statistics, Zygosity
from allelic.calling.priors.pool import smallest_visible
from allelic.jit.compiled import Array
from allelic.reads.fates import describe_reads

_QUALITY, _HOMOPOLYMER = 30, 12  # the cases whose error rates are quoted
# A clean sample has a few odd sites, so a remark on ploidy needs this many and this share of them.
_LEAST_ODD, _LEAST_ODD_SHARE, _LEAST_VARIANTS = 10, 0.05, 50
_UNEVEN = 0.05  # the correlation of a heterozygote's reads: 0.11 in a triploid, under 0.01 if clean
_MOST_NOTES = 10


def ratio(above: int, below: int) -> str:
    return f"{above / below:.2f}" if below else "n/a"


def snv_spacing(variation: Variations) -> float:
    """Bases per SNV outside CpG, in the median sample."""
    rates = variation["snv_rate"]
    return float(1 / np.median(2 * rates[..., TRANSVERSION] + rates[..., TRANSITION]))


def describe_filters(statistics: Statistics) -> str:
    counts = zip(FLAGS, statistics.filtered.tolist(), strict=True)
    return ", ".join(f"{count:,} {name}" for name, count in counts if count) or "none"


def describe_calls(statistics: Statistics) -> str:
    return (
        f"calls  {statistics.records:,} records: {statistics.snvs:,} SNVs, "
        f"{statistics.indels:,} indels; "
        f"Ti/Tv {ratio(statistics.transitions, statistics.transversions)}; "
        f"het/hom {ratio(statistics.heterozygotes, statistics.homozygotes)}\n"
        f"       filtered: {describe_filters(statistics)}"
    )


def sample_notes(checks: Checks, statistics: Statistics) -> list[str]:
    """What the checks found, then each other sample that looks like a mixture or another ploidy."""
    notes = [*checks.notes] + [
        f"{sample.name} {note}"
        for sample, sums in zip(checks.samples, statistics.zygosity.T, strict=False)
        if not sample.is_contaminated
        for note in _remarks(Zygosity(*sums))
    ]
    return first_notes(notes)


def first_notes(notes: Sequence[str]) -> list[str]:
    more = len(notes) - _MOST_NOTES
    return [*notes[:_MOST_NOTES], *[f"There are {more:,} more such remarks"] * (more > 0)]


def _remarks(sums: Zygosity) -> Iterator[str]:
    if sums.mixed >= max(_LEAST_ODD, _LEAST_ODD_SHARE * sums.haploid):
        yield (
            f"looks like a mixture, or is not haploid: {sums.mixed:,.0f} SNVs are mixed, with "
            f"{sums.minor_share / sums.mixed:.0%} of the reads on average for the minor allele"
        )
    if sums.diploid >= _LEAST_VARIANTS and sums.heterozygous < _LEAST_ODD_SHARE * sums.diploid:
        yield (
            f"looks haploid or inbred: {sums.heterozygous:,.0f} of {sums.diploid:,.0f} SNVs are "
            "heterozygous"
        )
    if sums.minorities >= max(_LEAST_ODD, _LEAST_ODD_SHARE * sums.diploid) or (
        sums.heterozygous >= _LEAST_VARIANTS and sums.scatter > _UNEVEN * sums.pairs
    ):
        yield "looks like a mixture, or is not diploid: many alleles are far from half of the reads"


def describe_pools(model: Model, statistics: Statistics) -> list[str]:
    """A sentence on the median pool, if any has reads."""
    (bases, covered), rates = statistics.pool_coverage, usual_error_rates(model)
    depths = {sample: bases[sample] / covered[sample] for sample in np.flatnonzero(covered)}
    if not depths:
        return []
    limits = [
        smallest_visible(model.libraries[sample], model.variation[sample], depth, rates[sample])
        for sample, depth in depths.items()
    ]
    depth, limit = np.median(list(depths.values())), np.median(limits)
    return [f"At {depth:,.0f}x and the fitted noise, alleles can be seen down to about {limit:.2%}"]


def describe_run(
    samples: Sequence[str], model: Model, statistics: Statistics, checks: Checks
) -> str:
    def typical(values: Array) -> float:
        return float(np.median(values))

    balance = typical(model.libraries["allele_balance"][:, SNV])
    quality = -10 * np.log10(typical(model.profiles["base_error"][:, _QUALITY]))
    stutter = typical(model.profiles["stutter"][:, :, 0, _HOMOPOLYMER].sum(axis=1))
    whose = f"medians of {len(samples):,} samples: " if len(samples) > 1 else ""
    depth = typical(model.libraries["depth"])
    lines = [
        f"reads  {describe_reads(statistics.fates)}",
        describe_calls(statistics),
        f"model  {whose}{depth:,.{1 if depth >= 1 else 2}f}x; "
        f"an SNV per {snv_spacing(model.variation):,.0f} bases outside CpG, "
        f"{typical(model.variation['homozygous']):.0%} homozygous; "
        f"{1 / (1 + balance):.0%} REF reads in heterozygotes",
        f"       Q{_QUALITY} bases err as Q{quality:.0f}; "
        f"{stutter:.1%} of reads stutter in a run of {_HOMOPOLYMER} equal bases",
    ]
    if sexes := Counter(each.sex for each in checks.samples if each.sex and not each.given_sex):
        counted = ", ".join(f"{count:,} {SEXES[sex]}" for sex, count in sorted(sexes.items()))
        lines.append(f"sex    {counted}, by the depth of X and Y")
    lines += [f"pool   {sentence}" for sentence in describe_pools(model, statistics)]
    return "\n".join([*lines, *(f"note   {note}" for note in sample_notes(checks, statistics))])
