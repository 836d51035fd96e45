"""What is said of a mixture's fit, in the terminal and in the report."""

import textwrap
from collections.abc import Sequence

from allelic.mixture import Genotyping
from allelic.mixture.settings import GENOTYPES

Cells = list[list[str]]  # a header and its rows

_NOTABLE_SHARE = 0.005


def course(result: Genotyping) -> str:
    """One sentence on the model and how it was reached."""
    model = f"{result.family.capitalize()} mixture"
    if not result.iterations:
        return f"{model}, applied as it was saved."
    ending = "converged" if result.fit.converged else "stopped"
    rounds = f"{result.iterations:,} iteration{'s' * (result.iterations != 1)}"
    return f"{model}, {ending} after {rounds} at log-posterior {result.log_posterior[-1]:.3f}."


def notes(result: Genotyping) -> list[str]:
    """What the reader must know before trusting the calls."""
    fit, said = result.fit, []
    if fit.reason and result.family == "binomial":
        said.append(f"This fit is unsound: {fit.reason}. Without --family, a sound one is used.")
    elif fit.reason:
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
    if fit.model.hot_spots >= _NOTABLE_SHARE:
        said.append(
            f"{fit.model.hot_spots:.1%} of the deep AA loci are taken as error hot spots, with "
            "about 5% non-reference reads. Variants at such fractions are not called."
        )
    if not fit.converged:
        said.append("The fit has not converged. Raise --max-iterations.")
    if "file1r" in map(str.lower, result.columns):
        said.append(
            "These are the counts of the first sample. For the second, add "
            "--ref-column File2R --alt-column File2A."
        )
    return said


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
    found = f"{result.source}: {result.snvs:,} of {result.loci:,} loci are SNVs"
    blocks = [f"{found}, at a probability of {result.threshold:g} or more.\n{course(result)}"]
    if with_trace and result.iterations:
        blocks.append(_aligned(trace(result)))
    blocks.append(_aligned(classes(result)))
    return "\n\n".join(
        blocks + [textwrap.fill(note, 88, break_on_hyphens=False) for note in notes(result)]
    )


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    return "\n".join("".join(map(str.rjust, row, widths)) for row in rows)
