import numpy as np
import pytest

from allelic import AllelicError
from allelic.genetics.ploidy import resolve_ploidy
from allelic.genetics.ploidy_rules import Rule, read_rules
from allelic.genetics.ploidy_sexes import read_sexes
from allelic.reads.reference import Reference
from allelic.reads.spans import CONTIG_SHIFT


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
    assert read_rules(saved(text)) == rules


@pytest.mark.parametrize("row", ["X 1 9 M 17", "X 1 9 M -1", "X 9 1 M 1", "X 1 9 M", "X 1 end M 1"])
def test_bad_ploidy_rows_are_named(saved, row):
    with pytest.raises(AllelicError, match="line 2"):
        read_rules(saved(f"Y 1 9 M 1\n{row}\n"))


@pytest.mark.parametrize(
    "text",
    [
        "a M\nb F\n",
        "Sex;Sample\nmale;a\nFemale;b\nunknown;c\n",
        "family a 0 0 1 0\nfamily b 0 0 2 0\n",
        "sample,sex\na,1.0\nb,2.0\n",
        "family a 0 0 1 -9 A A G T\nfamily b 0 0 2 -9 A C 0 0\n",
        pytest.param(f"f a 0 0 1 0{' A C' * 300_000}\nf b 0 0 2 0{' A A' * 300_000}\n", id="array"),
        "family\tindividual\tfather\tmother\tsex\nf\ta\t0\t0\t1\nf\tb\ta\t0\t2\n",
        "#FID IID PAT MAT SEX\na b 0 0 2\nb a 0 0 1\n",
        "Pedigree,Subject,Dad,Mum,Gender\nf,a,0,0,M\nf,b,a,0,F\n",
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


GRCH37, GRCH38 = (155_270_560, 59_373_566, 16_569), (156_040_895, 57_227_415, 16_569)


def copies(ploidy, names, lengths, position=10_000_000):
    """By contig, of a male and a female."""
    reference = Reference("ref.fa", None, tuple(names), np.array(lengths))
    keys = (np.arange(len(names)) << CONTIG_SHIFT) + np.minimum(position, lengths) - 1
    return resolve_ploidy(ploidy, {"a": "M", "b": "F"}, reference, "ab").at(keys).tolist()


@pytest.mark.parametrize(
    ("preset", "names", "lengths"),
    [
        ("hg19", ["chrX", "chrY", "chrM"], (*GRCH37[:2], 16_571)),
        ("hg38", ["X", "Y", "MT"], GRCH38),
        ("GRCh38", ["NC_000023.11", "NC_000024.10", "NC_012920.1"], (20_000_000, 9000, 900)),
        ("GRCh38.p14", ["CM000685.2", "CM000686.2", "J01415.2"], GRCH38),
        ("b37", ["23", "24", "26"], GRCH37),
    ],
)
def test_presets_know_the_chromosomes_by_any_name(preset, names, lengths):
    assert copies(preset, [*names, "other"], [*lengths, 50]) == [[1, 2], [1, 0], [1, 1], [2, 2]]
    assert copies(preset, names, lengths, position=100_000)[0] == [2, 2]


def test_the_presets_for_one_chromosome_are_those_of_bcftools():
    assert [copies(preset, ["any"], [99]) for preset in "XY"] == [[[1, 2]], [[1, 0]]]


def test_the_preset_of_another_build_is_refused():
    with pytest.raises(AllelicError, match=r"is GRCh37, but chrX in ref\.fa .* X in GRCh38"):
        copies("hg19", ["chrX"], GRCH38[:1])
