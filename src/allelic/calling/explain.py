"""``allelic.explain``: why one site was or was not called."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from allelic.calling.explanation import explain_position, locate
from allelic.calling.report.explanation import describe_explanation
from allelic.calling.run import Options, start
from allelic.files.inputs import file_names
from allelic.files.output import StrPath
from allelic.genetics.ploidy_rules import PloidyChoice
from allelic.genetics.ploidy_sexes import SexChoice

if TYPE_CHECKING:
    from allelic.genetics.groups import Groups


def explain(
    reads: StrPath | Iterable[StrPath],
    site: str | tuple[str, int],
    *,
    reference: StrPath,
    primers: StrPath | None = None,
    snvs_only: bool = False,
    min_mapq: int = 0,
    min_base_quality: int = 0,
    ploidy: PloidyChoice = 2,
    sex: SexChoice | None = None,
    pedigree: StrPath | None = None,
    groups: "Groups | None" = None,
    population_prior: bool = True,
    model: StrPath | None = None,
    threads: int | None = None,
) -> str:
    """The reads and likelihoods at a site, such as ``"chr1:1000"`` or ``("chr1", 1000)``.

    The keywords are those of ``call`` that bear on one site.
    """
    options = Options(
        reference=reference,
        regions=site if isinstance(site, str) else [(*site, site[1])],
        primers=primers,
        snvs_only=snvs_only,
        min_mapq=min_mapq,
        min_base_quality=min_base_quality,
        ploidy=ploidy,
        sex=sex,
        pedigree=pedigree,
        groups=groups,
        population_prior=population_prior,
        model=model,
        threads=threads,
    )
    with start(file_names(reads), options) as run:
        name, key = locate(site, run.job.alignments.reference)
        explanation = run.threads.run(lambda: explain_position(run.job, key))
        return describe_explanation(name, run.job.alignments.samples, explanation)
