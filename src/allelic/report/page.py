"""One self-contained HTML page of text, tables and figures. Every string is escaped.

page = Page("Allele frequencies", subtitle="abo.csv")
page.facts({"People": "6,000"})
page.section("Fit")
with page.figure("trace", "Log-likelihood by iteration.") as axes:
    axes.plot(trace)
page.write(report="report.html", plots="figures")
"""

import io
import re
import warnings
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from importlib.resources import files
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from allelic import __version__
from allelic.files.output import StrPath, staged

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#555555")
GREY = "#c4cad1"

_FILES = files("allelic.report")
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_ROWS_IN_VIEW = 30  # a longer table scrolls under its header
_NUMBER = re.compile(r"[-+−<>≤≥ (]*\d[\d.,e%×x ()+−–-]*(to .*)?|[-–—]?")


class Page:
    """A report that is built from top to bottom."""

    def __init__(self, title: str, *, subtitle: str = "") -> None:
        self._title, self._subtitle = title, subtitle
        self._blocks: list[str] = []
        self._figures: dict[str, bytes] = {}

    def section(self, heading: str) -> None:
        self._blocks.append(_tag("h2", heading))

    def text(self, paragraph: str) -> None:
        self._blocks.append(_tag("p", paragraph))

    def note(self, paragraph: str) -> None:
        """A paragraph that the reader must not miss."""
        self._blocks.append(_tag("p", paragraph, "note"))

    def code(self, text: str) -> None:
        self._blocks.append(_tag("pre", text))

    def facts(self, facts: Mapping[str, object]) -> None:
        """A row of headline values, each with its label."""
        items = (f"<div>{_tag('dt', name)}{_tag('dd', fact)}</div>" for name, fact in facts.items())
        self._blocks.append(f"<dl>{''.join(items)}</dl>")

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """A table of formatted cells. Columns of numbers are set to the right."""
        body = [[str(cell) for cell in row] for row in rows]
        styles = [
            "number" if all(_NUMBER.fullmatch(row[column]) for row in body) else ""
            for column in range(len(header))
        ]

        def line(tag: str, cells: Sequence[str]) -> str:
            return f"<tr>{''.join(map(_tag, [tag] * len(cells), cells, styles))}</tr>\n"

        frame = "table long" if len(body) > _ROWS_IN_VIEW else "table"
        self._blocks.append(
            f'<div class="{frame}"><table><thead>{line("th", header)}</thead>'
            f"<tbody>{''.join(line('td', row) for row in body)}</tbody></table></div>"
        )

    @contextmanager
    def folded(self, summary: str) -> Iterator[None]:
        """What is added inside opens when the reader asks for it."""
        self._blocks.append(f"<details>{_tag('summary', summary)}")
        yield
        self._blocks.append("</details>")

    @contextmanager
    def figure(
        self, name: str, caption: str, *, size: tuple[float, float] = (7.6, 3.4)
    ) -> Iterator[Axes]:
        """Yield axes to draw on, ``size`` inches large. ``name`` names the file among the plots."""
        svg = io.BytesIO()
        with matplotlib.rc_context(fname=str(_FILES / "figure.mplstyle")):
            figure = Figure(figsize=size, layout="constrained")
            axes = figure.add_subplot()
            axes.set_prop_cycle(color=COLOURS)
            yield axes
            for axis in (axes.xaxis, axes.yaxis):
                if (
                    axis.get_scale() == "log"
                ):  # its own labels are TeX, which users' text must not be
                    axis.set_major_formatter("{x:g}")
                    axis.set_minor_formatter(NullFormatter())
            with warnings.catch_warnings():
                # Labels stay text, which the browser draws with the fonts that it has.
                warnings.filterwarnings("ignore", "Glyph .* missing from")
                figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
        self._figures[re.sub(r"[^\w-]", "_", name)] = svg.getvalue()
        source = f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
        image = f'<img alt="{escape(caption)}" src="{source}">'
        self._blocks.append(f"<figure>{image}{_tag('figcaption', caption)}</figure>")

    def html(self) -> str:
        lines = [
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            _tag("title", " · ".join(filter(None, [self._title, self._subtitle]))),
            f"<style>\n{(_FILES / 'page.css').read_text('utf-8')}</style>",
            f"<header>{_tag('h1', self._title)}{_tag('p', self._subtitle)}</header>",
            "<main>",
            *self._blocks,
            "</main>",
            _tag("footer", f"Made by allelic {__version__}"),
            "</html>\n",
        ]
        return "\n".join(lines)

    def write(self, *, report: StrPath | None = None, plots: StrPath | None = None) -> None:
        """Write the page to ``report``, and each figure as an SVG file in the folder ``plots``."""
        if plots is not None:
            Path(plots).mkdir(parents=True, exist_ok=True)
            for name, svg in self._figures.items():
                with staged(Path(plots, f"{name}.svg")) as draft:
                    draft.write_bytes(svg)
        if report is not None:
            with staged(report) as draft:
                draft.write_text(self.html(), encoding="utf-8", errors="replace")


def _tag(name: str, content: object, style: str = "") -> str:
    opening = f'{name} class="{style}"' if style else name
    return f"<{opening}>{escape(str(content))}</{name}>"
