"""The shared table reader and writer."""

import csv
import gzip
import io

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from allelic import AllelicError
from allelic.files import table_batches
from allelic.files.table_batches import BatchReader, write_extended
from allelic.files.table_numbers import parse_count, parse_number
from allelic.files.table_writer import CSV, TSV, format_rows, write_table
from allelic.files.tables import open_table

CLEAN = "place\tA\tB\nBogotá\t12\t3\nKöln\t4\t56\n"
COMMAS = CLEAN.replace("\t", ",")
ROWS = [["Bogotá", "12", "3"], ["Köln", "4", "56"]]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table"

    def save(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def read(path, **options):
    with open_table(path, **options) as table:
        return table.header, [row.cells for row in table.rows()]


def workbook(*sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return file.getvalue()


SHEET = [[], ["Survey"], ["place", "A", "B"], ["Bogotá", 12, 3], [], ["Köln", 4, 56]]
FORMS = {
    "commas": COMMAS,
    "semicolons": "sep=;\n" + CLEAN.replace("\t", ";"),
    "aligned": CLEAN.replace("\t", "   "),
    "padded": CLEAN.replace("\t", " , "),
    "quoted": '"place","A","B"\n"Bogotá",12,3\n"Köln",4,56',
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Survey of two towns, 2020\n\n" + CLEAN,
    "title with a comma": "Survey, 2020\n" + COMMAS,
    "spreadsheet title": "Survey,,\n,,\n" + COMMAS + ",,\n",
    "comments": '# a "b\n' * 500 + CLEAN.replace("Köln", '# note,"\n\nKöln'),
    "trailing separators": COMMAS.replace("\n", ",\n"),
    "joined": CLEAN.replace("Köln", "place\tA\tB\nKöln"),
    "fenced": f"```\n{CLEAN}```\n",
    "workbook": workbook([], SHEET),
}


@pytest.mark.parametrize("is_header", [None, lambda keys: {"a", "b"} <= set(keys)])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_one(saved, form, is_header):
    assert read(saved(FORMS[form]), is_header=is_header) == (["place", "A", "B"], ROWS)


def test_the_sheet_with_the_header_is_read_with_its_row_numbers(saved):
    with open_table(
        saved(workbook([["Read", "me"]], SHEET)), is_header=lambda k: "a" in k
    ) as table:
        assert [row.line for row in table.rows()] == [4, 6]


def test_a_header_may_be_a_comment_or_leave_out_row_names(saved):
    assert read(saved("## made today\n#" + CLEAN)) == (["#place", "A", "B"], ROWS)
    assert read(saved(CLEAN.removeprefix("place\t"))) == (["", "A", "B"], ROWS)


@pytest.mark.parametrize("header", ["", "Sample,Group\n", "# sample group\n"])
def test_a_header_may_be_optional(saved, header):
    body = "a,x\nb,y\n" if "," in header else "a x\nb\ty\nc\tz\n"
    _, rows = read(saved(header + body), is_header=lambda k: "group" in k, names=["s", "g"])
    assert rows[:2] == [["a", "x"], ["b", "y"]]


def test_columns_are_found_in_any_spelling(saved):
    with open_table(saved("#Ref Count,A+,A-,x,X\n1,2,3,4,5\n")) as table:
        assert [table.find(name) for name in ("ref_count", "a+", "a-", "a")] == [0, 1, 2, None]
        with pytest.raises(AllelicError, match="two columns"):
            table.find("x")


def test_a_failed_formula_is_no_comment(saved):
    assert read(saved(CLEAN + "#N/A\t1\t2\n"))[1][-1] == ["#N/A", "1", "2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n \n", "is empty"),
        (CLEAN + "x\t1\t2\t3\n", "line 4: 4 cells under 3 columns"),
        (CLEAN + "#3\t1\t2\n", "line 4: #3 may be a name or a comment"),
        (COMMAS + '"Oslo,1,2\nRome,3,4\n', "line 4: a quote is not closed"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-6], "truncated"),
        (b"PK\x03\x04 and no more", "damaged workbook"),
        (bytes(range(256)), "not a table"),
        (CLEAN + "x" * (2 << 20), "longer than the limit"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_refusals_name_the_cause(saved, content, message):
    with pytest.raises(AllelicError, match=message):
        read(saved(content))


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[("3,074,579", 3074579), ("3.074.579", 3074579), ("3\xa0074", 3074), ("1.234,5", 1234.5)],
        *[("34.10%", 34.1), ("34,125 %", 34.125), ("0,125", 0.125), ("1e3", 1000), ("−2", -2)],
    ],
)
def test_numbers(cell, value):
    assert parse_number(cell, "\t") == value


@pytest.mark.parametrize(("cell", "separator"), [("1,000", ";"), ("1.000", ";"), ("1.000", "\t")])
def test_an_ambiguous_count_is_refused(cell, separator):
    with pytest.raises(ValueError, match="thousands or decimals"):
        parse_count(cell, separator)


def test_formulas_are_defused_and_numbers_are_not(tmp_path):
    formulas = ["=1+1", "@SUM(A1)", "+cmd|' /C calc'!A0", "-2+f(3)", " =A1"]
    harmless = ["-", "+", "-1.5e-3", "A-", "a=b", 'say "a,b"']
    for name, separator, allele in [("out.csv", ",", "'+AG"), ("out.tsv", "\t", "+AG")]:
        write_table(tmp_path / name, formulas, [harmless, ["+AG", -2, None]])
        with (tmp_path / name).open(newline="") as file:
            header, *rows = csv.reader(file, delimiter=separator)
        assert header == [f"'{cell}" for cell in formulas]
        assert rows == [harmless, [allele, "-2", ""]]


ODD_CELLS = [
    "",
    " a",
    "a b",
    "#",
    "=1",
    "-a",
    "é",
    '"q"',
    '""',
    '"a,b"',
    '"a\nb"',
    '5"',
    "a;b",
    "\r",
]
CELL = st.sampled_from(["x"] * 25 + ODD_CELLS)
COUNT = st.sampled_from(["7"] * 25 + ["", "007", "+3", "4.0", " 5", '"6"', "n"])
ROW = st.tuples(CELL, COUNT, CELL).map(list)
LINES = st.lists(st.one_of(ROW, ROW, ROW, st.lists(COUNT, max_size=4)), max_size=6)


@settings(max_examples=500)
@given(
    lines=LINES,
    separator=st.sampled_from("\t,; "),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    block=st.sampled_from([1, 12, 1000]),
    dialect=st.sampled_from([CSV, TSV]),
)
def test_polars_blocks_equal_rows_read_in_python(saved, lines, separator, newline, block, dialect):
    top = [["a", "n", "b"], ["x", "1", "y"]]
    path = saved(newline.join(separator.join(cells) for cells in top + lines))

    def by_rows(table):
        rows = [(row, table.count(row, 1)) for row in table.rows()]
        text = format_rows(([*row.cells, "z"] for row, _ in rows), dialect)
        return text, [(row.line, count) for row, count in rows]

    def by_blocks(table):
        file, counts = io.BytesIO(), []
        reader = BatchReader(table, [1])
        first_pass = [n for batch in reader for n in batch.numbers[0].tolist()]
        for batch in reader:
            counts += zip(batch.lines, batch.numbers[0].tolist(), strict=True)
            write_extended(file, batch, dialect, [["z"]], np.zeros(len(batch.lines), int))
        assert first_pass == [count for _, count in counts]
        return file.getvalue(), counts

    def outcome(reader):
        try:
            with open_table(path, is_header=lambda keys: keys == top[0]) as table:
                return reader(table)
        except AllelicError:
            return "refused"

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table_batches, "SMALL_BYTES", 0)
        patch.setattr(table_batches, "BLOCK_BYTES", block)
        assert outcome(by_blocks) == outcome(by_rows)


@pytest.mark.parametrize("row", ["x\t1\ty\n", '"x",1,"y z"\r\n', "é;1;\n", "x 1 y\n"])
def test_ordinary_large_tables_are_not_split_in_python(saved, row):
    header = row.replace("1", "n").replace(";\n", ";b\n")
    with open_table(saved(header + row * 100_000 + "\n\n")) as table:
        (batch,) = BatchReader(table, [1])
    assert (bool(batch.text), len(batch.lines)) == (True, 100_000)


@pytest.mark.parametrize("cell", ["ab−", "Zoë", "µ", "Å"])
def test_short_utf8_is_not_taken_for_another_encoding(tmp_path, cell):
    (tmp_path / "short.csv").write_text(f"name,n\n{cell},1\n", "utf-8")
    with open_table(tmp_path / "short.csv") as table:
        assert [row.cells for row in table.rows()] == [[cell, "1"]]


def test_an_open_quote_in_the_last_column_does_not_swallow_rows(tmp_path):
    (tmp_path / "groups.csv").write_text('sample,group\na,"north\nb,south\nc,south\n')
    with (
        pytest.raises(AllelicError, match="line 2: a quote is not closed"),
        open_table(tmp_path / "groups.csv") as table,
    ):
        list(table.rows())
