"""What a table says once it has been read, and the survey that is made of that."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import compress, islice

import numpy as np

from allelic.errors import AllelicError
from allelic.fitting.batch import Bools, Floats, any_row
from allelic.phenotypes.model import Model
from allelic.phenotypes.request import Reading
from allelic.phenotypes.survey import Rejected, Survey
from allelic.phenotypes.system import System, Typing


@dataclass
class Counted:
    """Arrays run over the populations, and the dictionaries are by population."""

    system: System
    counts: dict[Typing, Floats]
    people: Floats
    sized: Bools
    names: list[str]
    labels: dict[str, list[str]]
    layout: list[str]  # the roles of the rows and columns, clause by clause
    account: list[str]  # and what became of the cells that count nobody
    problems: dict[int, str] = field(default_factory=dict)
    bad_rows: list[str] = field(default_factory=list)  # people, or totals
    notes: dict[int, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


def clause(words: str, names: Iterable[str], most: int = 6) -> list[str]:
    """The words with the first few names in place of ``{}``, or nothing if there are no names."""
    distinct = dict.fromkeys(names)
    more = f" and {len(distinct) - most:,} more" if len(distinct) > most else ""
    shown = ", ".join(name[:40] for name in islice(distinct, most))
    return [words.format(shown + more)] if distinct else []


def survey_of(asked: System, counted: Counted, reading: Reading) -> Survey:
    problems = [*counted.problems.values(), *counted.bad_rows]
    usable = np.ones(len(counted.names), bool)
    usable[list(counted.problems)] = False
    if not usable.any():
        raise AllelicError(next(iter(problems), "nobody has a phenotype"))
    if problems and not reading.skip_bad_rows:
        more = f"{len(problems) - 1:,} more rows have problems. " if len(problems) > 1 else ""
        raise AllelicError(f"{problems[0]}. {more}To go on without such rows, give `skip_bad_rows`")

    model = Model(counted.system, counted.counts)
    absent = np.zeros(len(usable))
    counts = np.array([counted.counts.get(typing, absent)[usable] for typing in model.classes])
    covered = any_row(model.cover > 0) | [t in counted.counts for t in model.classes[: model.full]]
    remarks = [
        *counted.remarks,
        *clause(
            "No count is given for {}, so each is taken as 0.", compress(model.labels, ~covered), 8
        ),
        *clause("Counted as partly typed: {}.", model.labels[model.full :], 8),
    ]
    if asked.simpler and counted.system.name == asked.simpler.name != asked.name:
        remarks.append(
            f"The phenotypes given are those of {asked.simpler.name}, so that is the model. "
            f"For the whole of {asked.name}, name the others too, even with 0."
        )
    names = counted.names
    if len(names) > 1:
        names = [
            name or (str(at) if not counted.labels else "(blank)")
            for at, name in enumerate(names, 1)
        ]
    chosen, position = usable.tolist(), usable.cumsum() - 1
    return Survey(
        model=model,
        counts=counts,
        people=counted.people[usable],
        sized=counted.sized[usable],
        names=list(compress(names, chosen)),
        labels={name: list(compress(cells, chosen)) for name, cells in counted.labels.items()},
        notes={int(position[at]): [note] for at, note in counted.notes.items() if chosen[at]},
        remarks=remarks,
        rejected=[
            Rejected(
                at, names[at], {name: cells[at] for name, cells in counted.labels.items()}, problem
            )
            for at, problem in counted.problems.items()
        ],
        problems=problems,
    )
