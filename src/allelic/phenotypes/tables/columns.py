"""What each column of numbers stands for, by the rows of its heading."""

from allelic.phenotypes.labels import plain
from allelic.phenotypes.tables.axis import Axis, Texts, read_kinds, units_of
from allelic.phenotypes.tables.cells import Cells
from allelic.phenotypes.tables.counted import clause
from allelic.phenotypes.tables.roles import Roles
from allelic.phenotypes.tables.words import PEOPLE, TOTAL, reaction


def column_axis(cells: Cells, roles: Roles) -> Axis:
    sheet, places = cells.sheet, roles.numbers
    levels = [[level[at].label for at in places] for level in cells.levels]
    units = [units_of([level[at] for level in cells.levels]) for at in places]
    panel = next((level for level in levels if roles.wide and cells.are_antigens(level)), [])
    by_antigen = bool(panel) or roles.antigens is not None
    parts: list[list[str]] = []
    named: list[Texts] = []
    for level in (level for level in levels if level is not panel):
        said = {x for x in level if x.lower() not in ("", "n") and not TOTAL.search(x)}
        signs = by_antigen and (not said or any(reaction(plain(x)) for x in said))
        most = 2 * sum(map(cells.is_phenotype, said)) >= max(len(said), 1)
        if signs or (roles.wide and (most or len(levels) == 1)):
            parts.append(level)
        else:
            named.append(["" if cells.is_headed(x) or x.lower() == "n" else x for x in level])
    if len(levels) == 1 and not named:
        for at in _sizes(cells, roles, levels[0]):
            levels[0][at] = levels[0][at] if units[at].percent else "sample size"

    names = list(zip(*named, strict=True)) or [()] * len(places)
    totals = [any(map(TOTAL.search, name)) for name in names]
    kinds = read_kinds(cells, [(None, level) for level in parts], panel, totals)
    tags = list(zip(kinds, names, strict=True))
    for at, column in enumerate(places):  # "Frequency" beside "Count" holds shares
        if cells.has_fractions(column) and tags[at] in tags[:at]:
            units[at] = units[at]._replace(percent=True)
    axis = Axis(places, kinds, names, units)
    axis.pair_percentages()

    own = [at for at in range(len(places)) if at not in axis.repeats]
    # A heading over all the columns, but for a total of phenotypes, names no population.
    varied = [
        level
        for level in named
        if len({level[at] for at in own if not (parts and TOTAL.search(level[at]))}) > 1
    ]
    axis.names = list(zip(*varied, strict=True)) or [()] * len(places)
    axis.layout = clause("numbers under {}", (sheet.heading(places[at]) for at in own), most=10)
    return axis


def _sizes(cells: Cells, roles: Roles, labels: Texts) -> list[int]:
    """Beside phenotypes, ``n`` or ``Donors`` is a sample size. So is MN's N, if NN is there too."""
    typings = [cells.vocabulary.find_if_clear(label) for label in labels]
    counts_positives = roles.antigens is not None and not any(reaction(plain(x)) for x in labels)

    def is_size(at: int, label: str) -> bool:
        if label.lower() == "n" and typings[at]:
            alike = {x for x, typing in zip(labels, typings, strict=True) if typing == typings[at]}
            return bool(alike - {label, "n"})
        is_headed = bool(cells.sheet.headings[roles.numbers[at]]) and not TOTAL.search(label)
        return is_headed and bool(PEOPLE.fullmatch(label)) and not counts_positives

    return [at for at, label in enumerate(labels) if is_size(at, label)]
