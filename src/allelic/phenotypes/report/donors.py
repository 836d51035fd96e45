"""Compatible donors as text, as a table, as JSON and as a page."""

from collections.abc import Sequence

from allelic.files.output import StrPath
from allelic.files.table_writer import open_output, write_table
from allelic.phenotypes.donors import Compatibility
from allelic.phenotypes.report.summary import Section, interval, number, people

_COLUMNS = (
    "population",
    "avoid",
    "chance",
    "low",
    "high",
    "find",
    "units",
    "units_low",
    "units_high",
    "note",
)


def section(found: Compatibility) -> Section:
    rows = [
        [
            name,
            " ".join(own.antigens),
            people(own.sample_size),
            number(own.chance),
            interval(own.interval),
        ]
        for name, own in found.systems.items()
    ]
    if len(rows) > 1:
        rows.append(
            ["All", " ".join(_antigens(found)), "-", number(found.chance), interval(found.interval)]
        )
    lines = []
    if found.chance:
        lines.append(f"About 1 donor in {_rounded(1 / found.chance)} is compatible.")
    goal = f"To find {found.find:,} with {100 * found.level:g}% confidence"
    if found.units:
        lines.append(f"{goal}, screen {found.units:,} units.")
    if found.units_interval:
        fewest, most = (f"{units:,}" if units else "any number" for units in found.units_interval)
        lead = "Over the interval that is" if found.units else f"{goal}, the interval calls for"
        lines.append(f"{lead} {fewest} to {most}.")
    header = ["System", "Antigens", "Donors", "Negative", f"{100 * found.level:g}% interval"]
    title = ", ".join(filter(None, ["Compatible donors", found.population]))
    return Section(title, header, rows, lines + found.notes)


def write_donors(
    results: Sequence[Compatibility],
    *,
    output: StrPath | None = None,
    json: StrPath | None = None,
    report: StrPath | None = None,
) -> None:
    if output is not None:
        write_table(output, _COLUMNS, map(_row, results))
    if json is not None:
        import orjson

        with open_output(json) as file:
            file.write(
                orjson.dumps(results, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_INDENT_2)
            )
    if report is not None:
        from allelic.phenotypes.report.page import add_section
        from allelic.report.page import Page

        page = Page("Compatible donors", subtitle=f"Lacking {', '.join(_antigens(results[0]))}")
        for found in results:
            page.section(found.population or "All donors")
            add_section(page, section(found))
        page.write(report=report)


def _row(found: Compatibility) -> list[object]:
    chances = [found.chance, *(found.interval or (None, None))]
    units = [found.find, found.units, *(found.units_interval or (None, None))]
    return [found.population, " ".join(_antigens(found)), *chances, *units, " ".join(found.notes)]


def _antigens(found: Compatibility) -> list[str]:
    return [antigen for own in found.systems.values() for antigen in own.antigens]


def _rounded(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0") if value < 10 else f"{value:,.0f}"
