"""The text of ``call --explain``."""

from collections.abc import Iterator, Sequence

from allelic.calling.explanation import Explanation, SampleView
from allelic.calling.model.artefacts import EXPLANATIONS
from allelic.calling.output.fields import PHRED
from allelic.reads.fates import describe_reads

_MOST_GENOTYPES, _WORTH_NAMING = 6, 60.0  # shown; and the Phred within which an explanation is


def describe_explanation(site: str, samples: Sequence[str], explanation: Explanation) -> str:
    lines = [f"{site}: {_verdict(explanation)}", f"reads  {describe_reads(explanation.fates)}"]
    lines += [f"  {record}" for record in explanation.records]
    for sample, view in zip(samples, explanation.samples, strict=False):
        lines += ["", f"{sample}: {view.fragments:,} fragments, ploidy {view.ploidy}"]
        lines += (
            _sample_lines(explanation.haplotypes, view) if view.fragments and view.ploidy else []
        )
    return "\n".join(lines)


def _verdict(explanation: Explanation) -> str:
    if not explanation.haplotypes:
        return "not called: no usable read differs from the reference here"
    if not explanation.is_candidate:
        return "not called: ordinary errors account for the few reads that differ"
    if not explanation.records:
        return "not called: the reference is the likeliest genotype"
    return (
        f"its locus gives {len(explanation.records)} record{'s' * (len(explanation.records) > 1)}"
    )


def support_lines(haplotypes: Sequence[str], view: SampleView) -> Iterator[str]:
    yield "  forward  reverse  haplotype"
    for number, (name, (forward, reverse)) in enumerate(zip(haplotypes, view.support, strict=True)):
        yield f"  {forward:7}  {reverse:7}  {number}: {name}"
    yield f"  {view.fragments - view.support.sum():16}  that favour no single one"


def _sample_lines(haplotypes: Sequence[str], view: SampleView) -> Iterator[str]:
    yield from support_lines(haplotypes, view)
    for number, fraction, chance in view.pool:
        yield f"  {number} is {fraction:.2%} of the pool, and real with chance {chance:.3g}"

    names = ["/".join(map(str, genotype)) for genotype in view.genotypes]
    phred = PHRED * (view.log_likelihoods.max() - view.log_likelihoods)
    yield "  genotype  posterior  phred-scaled likelihood of each explanation (0 is best)"
    for index in sorted({0, *(-view.posteriors).argsort()[:_MOST_GENOTYPES].tolist()}):
        row = phred[index]
        worthy = [
            e for e in row.argsort(kind="stable") if e == 0 or row[e] < row.min() + _WORTH_NAMING
        ]
        parts = (f"{EXPLANATIONS[e].name} {row[e]:.0f}" for e in worthy)
        yield f"  {names[index]:8}  {view.posteriors[index]:9.3g}  {'; '.join(parts)}"
