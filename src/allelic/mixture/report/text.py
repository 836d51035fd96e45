"""What is said of a mixture's fit, in the terminal and in the report."""

import textwrap
from collections.abc import Sequence

from allelic.mixture import Genotyping
from allelic.mixture.settings import GENOTYPES

Cells = list[list[str]]  # a header and its rows

_NOTABLE_SHARE, _NOTABLE_LOCI = 0.005, 3
_MOST_IN_FULL = 4  # more samples get a row each


def course(result: Genotyping) -> str:
    """One sentence on the model and how it was reached."""
    model = f"{result.family.capitalize()} mixture"
    if not result.iterations:
        return f"{model}, applied as it was saved."
    ending = "converged" if result.fit.converged else "stopped"
    rounds = f"{result.iterations:,} iteration{'s' * (result.iterations != 1)}"
    return f"{model}, {ending} after {rounds} at log-posterior {result.log_posterior[-1]:.3f}."


def notes(result: Genotyping) -> list[str]:
    """What the reader should know of the fit, apart from its ``doubts``."""
    fit, model, said = result.fit, result.fit.model, []
    if fit.reason and result.family != "binomial":
        said.append(
            f"The plain binomial fit is unsound here: {fit.reason}. The calls come from a "
            "beta-binomial mixture whose classes are held to their meaning."
        )
    if fit.fewest_non_ref:
        reads = f"{fit.fewest_non_ref} non-reference read{'s' * (fit.fewest_non_ref > 1)}"
        said.append(
            f"Every covered locus has at least {reads}, so the fit allows for loci that the table "
            "left out, and pi includes them."
        )
    if (minor := model.minor) and minor.share * result.genotype_counts["AB"] >= _NOTABLE_LOCI:
        said.append(
            f"{minor.share:.0%} of AB is taken as minor variants, in about {1 - minor.mu:.1%} of "
            "the reads. AB's mu is that of the rest."
        )
    if model.hot_spots >= _NOTABLE_SHARE:
        said.append(
            f"{model.hot_spots:.1%} of AA is taken as error hot spots. AA's mu is that of the rest."
        )
    return said


def samples(result: Genotyping) -> Cells:
    """A row for each sample."""
    return [["sample", "loci", "SNVs", "mixture", "fitted to"]] + [
        [name, f"{one.loci:,}", f"{one.snvs:,}", one.family, _basis(one, result)]
        for name, one in result.samples.items()
    ]


def own_fits(result: Genotyping) -> dict[str, Genotyping]:
    """The results to describe in full, by sample. A name is empty if it would say nothing."""
    if len(result.samples) < 2:
        return {"": result}
    return dict(result.samples) if len(result.samples) <= _MOST_IN_FULL else {}


def doubts(result: Genotyping) -> list[str]:
    """Those of every sample."""
    if len(result.samples) < 2:
        return [f"Take care. {doubt}" for doubt in result.doubts]
    named = result.samples.items()
    return [f"Take care with {name}. {doubt}" for name, one in named for doubt in one.doubts]


def _basis(sample: Genotyping, whole: Genotyping) -> str:
    if not sample.iterations:
        return "other data"
    return "all samples" if whole.stacked and sample.fit is whole.fit else "itself"


def classes(result: Genotyping) -> Cells:
    columns = {"pi": result.pi, "mu": result.mu, "rho": result.rho}
    shown = {name: values for name, values in columns.items() if values is not None}
    loci = result.genotype_counts
    return [["genotype", *shown, "loci"]] + [
        [name, *(f"{values[k]:.7f}" for values in shown.values()), f"{loci[name]:,}"]
        for k, name in enumerate(GENOTYPES)
    ]


def trace(result: Genotyping) -> Cells:
    rates = ["pi", "mu"] if result.rho is None else ["pi", "mu", "rho"]
    header = ["iteration", "log-posterior", *(f"{r} {name}" for r in rates for name in GENOTYPES)]
    return [header] + [
        [str(number), f"{value:.3f}", *(f"{v:.6f}" for rate in rates for v in getattr(model, rate))]
        for number, (model, value) in enumerate(result.fit.rounds, 1)
    ]


def summary(result: Genotyping, *, with_trace: bool = False) -> str:
    """The fit as plain text."""
    blocks = []
    if len(result.samples) > 1:
        blocks += [
            f"{result.source} holds {len(result.samples):,} samples.",
            _aligned(samples(result)),
        ]
    for name, one in own_fits(result).items():
        found = f"{name or one.source}: {one.snvs:,} of {one.loci:,} loci are SNVs"
        blocks.append(f"{found}, at a probability of {one.threshold:g} or more.\n{course(one)}")
        if with_trace and one.iterations:
            blocks.append(_aligned(trace(one)))
        blocks += [_aligned(classes(one)), *map(_wrapped, notes(one))]
    return "\n\n".join([*blocks, *map(_wrapped, doubts(result))])


def _wrapped(paragraph: str) -> str:
    return textwrap.fill(paragraph, 88, break_on_hyphens=False)


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    return "\n".join("".join(map(str.rjust, row, widths)) for row in rows)
