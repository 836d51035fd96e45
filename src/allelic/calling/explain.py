"""``allelic.explain``: why one site was or was not called."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from allelic.calling.explanation import explain_position
from allelic.calling.job import Options, start
from allelic.calling.report.explanation import describe_explanation
from allelic.errors import UsageError
from allelic.files.inputs import file_names
from allelic.files.output import StrPath


def explain(reads: StrPath | Iterable[StrPath], site: str, **options: Any) -> str:
    """The reads and likelihoods at a site such as ``chr1:1000``. Keywords are as for ``call``."""
    chosen = replace(Options(**options), regions=site, regions_file=None, sites=None, gvcf=False)
    with start(file_names(reads), chosen) as run:
        if run.regions is None or run.regions[-1, 1] - run.regions[0, 0] != 1:
            raise UsageError(f"--explain takes one position, such as chr1:1000, not {site}")
        key = int(run.regions[0, 0])
        explanation = run.threads.run(lambda: explain_position(run.job, key))
        return describe_explanation(site, run.job.alignments.samples, explanation)
