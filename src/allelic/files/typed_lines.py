"""The lines of a list that has no fixed columns, such as a BED file or a list of paths."""

from collections.abc import Iterator

from allelic.files.output import StrPath
from allelic.files.tables import Text, open_table


def typed_lines(path: StrPath) -> Iterator[tuple[int, str]]:
    """Numbered and trimmed, without empty lines or comments. A workbook's cells are tabbed."""
    with open_table(path, is_header=lambda _: True) as table, table.reading():
        if isinstance(table.content, Text):
            lines: Iterator[tuple[int, str]] = enumerate(table.content.lines(), 1)
        else:
            lines = ((row.line, "\t".join(row.cells)) for row in table.content)
        for number, line in lines:
            if line.strip(' \t\r\n,;"') and not line.lstrip(' \t"').startswith(("#", "sep=")):
                yield number, line.strip()
