"""The report of ``call``: what was fitted, and what was called."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from allelic.calling.calibration.em import Round
from allelic.calling.checks.samples import Checks
from allelic.calling.discovery.alleles import LONGEST_INDEL
from allelic.calling.discovery.loci import SNV
from allelic.calling.model.artefacts import EXPLANATIONS
from allelic.calling.model.errors import DELETION, INSERTION, Profiles
from allelic.calling.model.whole import Model
from allelic.calling.output.statistics import DEPTH_EDGES, FRACTION_BINS, Statistics
from allelic.calling.output.track import Track
from allelic.calling.report.genome import along_the_genome
from allelic.calling.report.summary import (
    describe_filters,
    describe_pools,
    ratio,
    sample_notes,
    snv_spacing,
)
from allelic.calling.shard import Job
from allelic.jit.compiled import Array
from allelic.reads.fates import describe_reads
from allelic.report.page import COLOURS, Page

_MOST_SAMPLE_ROWS, _MOST_SAMPLE_LINES = 200, 30
_TOP_QUALITY, _LONGEST_SHOWN = 50, 25


def call_report(
    job: Job, rounds: Sequence[Round], statistics: Statistics, track: Track | None, checks: Checks
) -> Page:
    samples, model = job.alignments.samples, job.model
    page = Page(
        "Variant calls", subtitle=samples[0] if len(samples) == 1 else f"{len(samples):,} samples"
    )
    page.facts(
        {
            "SNVs": f"{statistics.snvs:,}",
            "Indels": f"{statistics.indels:,}",
            "Ti/Tv": ratio(statistics.transitions, statistics.transversions),
            "Het/hom": ratio(statistics.heterozygotes, statistics.homozygotes),
            "Depth": f"{np.median(model.libraries['depth']):,.1f}x",
        }
    )
    page.text(f"Reads: {describe_reads(statistics.fates)}.")
    page.text(f"Filtered records: {describe_filters(statistics)}.")
    for note in describe_pools(model, statistics):
        page.text(f"{note}.")
    for note in sample_notes(checks, statistics):
        page.note(f"{note}.")
    _checks(page, checks)
    if track:
        along_the_genome(page, samples, job.alignments.reference.lengths, track, job.design.primers)
    _calls(page, statistics)
    _errors(page, model.profiles)
    _fit(page, samples, model, rounds)
    return page


def _checks(page: Page, checks: Checks) -> None:
    page.section("The samples")
    worst_first = sorted(checks.samples, key=lambda sample: -(sample.contamination or 0))
    page.table(
        ["Sample", "Contamination", "Homozygous SNVs tried", "Sex", "Given sex", "X", "Y"],
        [
            [
                sample.name,
                "–" if (share := sample.tested_contamination) is None else f"{share:.1%}",
                f"{sample.contamination_sites:,}",
                sample.sex or "–",
                sample.given_sex or "–",
                *("–" if n is None else f"{n:.2f}" for n in (sample.x_copies, sample.y_copies)),
            ]
            for sample in worst_first[:_MOST_SAMPLE_ROWS]
        ],
    )
    if checks.relatives:
        pairs = checks.relatives[:_MOST_SAMPLE_ROWS]
        rows = [[one, other, f"{kinship:.3f}", relation] for one, other, kinship, relation in pairs]
        page.table(["Sample", "Relative", "Kinship", "They look like"], rows)
    if max(len(checks.samples), len(checks.relatives)) > _MOST_SAMPLE_ROWS:
        page.text(f"At most {_MOST_SAMPLE_ROWS} rows are shown. --json writes them all.")


def _calls(page: Page, statistics: Statistics) -> None:
    page.section("The calls")
    caption = "The share of reads that show a non-reference allele, in each called genotype."
    with page.figure("allele-fractions", caption) as axes:
        edges = (np.arange(FRACTION_BINS + 2) - 0.5) / FRACTION_BINS
        axes.stairs(
            statistics.heterozygous_fractions, edges, fill=True, alpha=0.8, label="heterozygous"
        )
        axes.stairs(statistics.homozygous_fractions, edges, fill=True, alpha=0.8, label="any other")
        axes.set(xlabel="Non-reference share of reads", ylabel="Genotypes")
        axes.legend()
    with page.figure("depth", "Fragments over each variant, in the samples that carry it.") as axes:
        edges, counts = DEPTH_EDGES, statistics.depths[:-1]
        axes.stairs(counts / np.diff(edges), edges, fill=True)
        reached = np.searchsorted(counts.cumsum(), 0.995 * counts.sum())
        axes.set(
            xlabel="Depth", ylabel="Genotypes per unit of depth", xlim=(0, 1.3 * edges[reached + 1])
        )
    caption = (
        f"Deletions are negative. The end bars hold everything from {_LONGEST_SHOWN} bases up."
    )
    with page.figure("indel-sizes", caption) as axes:
        sizes = np.arange(-LONGEST_INDEL, LONGEST_INDEL + 1).clip(-_LONGEST_SHOWN, _LONGEST_SHOWN)
        counts = np.bincount(sizes + _LONGEST_SHOWN, statistics.indel_sizes)
        axes.bar(np.unique(sizes), counts, log=bool(counts.max() > 100))
        axes.set(xlabel="Indel size in bases", ylabel="Indels")


def _errors(page: Page, profiles: Profiles) -> None:
    page.section("Fitted error rates")
    page.text(
        "Where the reads hold few cases of a kind, a curve follows its neighbours and its prior."
    )
    caption = "Points below the dashed line are bases that err more often than the sequencer says."
    with page.figure("base-errors", caption) as axes:
        reported = np.arange(_TOP_QUALITY + 1)
        _curves(axes, reported, -10 * np.log10(profiles["base_error"][:, reported]), 0, None)
        axes.plot(reported, reported, "--", color="grey", linewidth=1)
        axes.set(xlabel="Reported base quality", ylabel="Fitted quality")
    with page.figure(
        "slips", "The share of reads that gain or lose units in a tandem repeat."
    ) as axes:
        copies = np.arange(4, _LONGEST_SHOWN + 1)
        for period, unit in enumerate(("homopolymer", "dinucleotide")):
            for kind, name in ((DELETION, "loss"), (INSERTION, "gain")):
                rates = profiles["stutter"][:, kind, period, copies]
                _curves(axes, copies, rates, 2 * period + (kind == INSERTION), f"{unit} {name}")
        axes.set(xlabel="Copies of the unit", ylabel="Error rate", yscale="log")
        axes.legend()


def _curves(axes: Axes, x: Array, by_sample: Array, colour: int, label: str | None) -> None:
    """The median profile, over a faint line for each of the first few."""
    if len(by_sample) > 1:
        axes.plot(
            x, by_sample[:_MOST_SAMPLE_LINES].T, color=COLOURS[colour], alpha=0.15, linewidth=0.8
        )
    axes.plot(x, np.median(by_sample, axis=0), color=COLOURS[colour], label=label)


def _fit(page: Page, samples: Sequence[str], model: Model, rounds: Sequence[Round]) -> None:
    page.section("The fit")
    if rounds:
        caption = (
            "The largest relative change in base errors, stutter or the SNV rate. "
            f"The sampled reads held about {rounds[-1].variants:,.0f} variant genotypes."
        )
        with page.figure("convergence", caption) as axes:
            changes = np.clip([each.change for each in rounds[1:]], 1e-4, None)
            axes.plot(range(1, len(rounds)), changes, marker="o")
            axes.set(xlabel="Round of EM", ylabel="Change", yscale="log")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        page.text("The model was loaded from a file, so nothing was fitted in this run.")
    page.table(
        [
            "Sample",
            "Depth",
            "Read length",
            "Bases per SNV",
            "Homozygous",
            "Reference reads in hets",
        ],
        [
            [
                sample,
                f"{library['depth']:,.1f}",
                f"{library['read_length']:,.0f}",
                f"{snv_spacing(variation):,.0f}",
                f"{variation['homozygous']:.0%}",
                f"{1 / (1 + library['allele_balance'][SNV]):.1%}",
            ]
            for sample, library, variation in zip(
                samples[:_MOST_SAMPLE_ROWS], model.libraries, model.variation, strict=False
            )
        ],
    )
    if len(samples) > _MOST_SAMPLE_ROWS:
        page.text(f"The first {_MOST_SAMPLE_ROWS} samples. --save-model writes them all.")
    rates = 100 * np.median(model.libraries["artefact_rate"], axis=0)
    page.table(
        ["Artefacts per 100 variants of a typical human", "SNVs", "Indels", "Indels in repeats"],
        [
            [EXPLANATIONS[e].name, *(f"{n:.2f}" for n in rates[:, e])]
            for e in range(1, len(EXPLANATIONS))
        ],
    )
