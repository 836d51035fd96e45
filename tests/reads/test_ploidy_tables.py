import pytest

from allelic import AllelicError
from allelic.genetics.ploidy_rules import Rule, ploidy_rules, read_sexes


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (path := tmp_path / "table").write_text(text)
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        "X 1 60000 M 1\n* * * F 2\n",
        "X\t1.0\t6e+04\tM\t1.0\r\n\r\n*\t*\t*\tF\t2\r\n",
        'CHROM,FROM,TO,SEX,PLOIDY\nX,1,"60,000",M,1\n*,*,*,F,2\n',
    ],
)
def test_ploidy_tables_as_people_save_them(saved, text):
    rules = [Rule("*", 1, 2**31 - 1, "F", 2), Rule("X", 1, 60_000, "M", 1)]
    assert ploidy_rules(saved(text)) == (rules, False)


@pytest.mark.parametrize("row", ["X 1 9 M 17", "X 1 9 M -1", "X 9 1 M 1", "X 1 9 M", "X 1 end M 1"])
def test_bad_ploidy_rows_are_named(saved, row):
    with pytest.raises(AllelicError, match="line 2"):
        ploidy_rules(saved(f"Y 1 9 M 1\n{row}\n"))


@pytest.mark.parametrize(
    "text",
    [
        "a M\nb F\n",
        "Sex;Sample\nmale;a\nFemale;b\nunknown;c\n",
        "family a 0 0 1 0\nfamily b 0 0 2 0\n",
        "sample,sex\na,1.0\nb,2.0\n",
    ],
)
def test_sex_tables_as_people_save_them(saved, text):
    assert read_sexes(saved(text), ["a", "b"]) == {"a": "M", "b": "F"}


@pytest.mark.parametrize(
    ("text", "words"),
    [("a M\n", "no sex for b"), ("a M\nb ?\n", "not M or F"), ("a M\nb F\na F\n", "both sexes")],
)
def test_bad_sex_tables(saved, text, words):
    with pytest.raises(AllelicError, match=words):
        read_sexes(saved(text), ["a", "b"])
