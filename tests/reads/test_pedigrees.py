import pytest

from allelic import AllelicError, AllelicWarning
from allelic.genetics.pedigree import read_pedigree

TRIO = ["kid", "pa", "ma"]


@pytest.fixture
def read(tmp_path):
    def read(text, samples=TRIO):
        (path := tmp_path / "family.ped").write_text(text)
        return read_pedigree(path, samples)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "f\tpa\t0\t0\t1\t0\nf\tma\t0\t0\t2\t0\nf\tkid\tpa\tma\t2\t2\n",
        "f kid pa ma 2\n",
        "f\tpa\t0\t0\t1\t0\nf ma 0 0 2 0\nf\tkid pa\tma 2 2\n",
        "f,pa,.,.,male,-9\r\n\r\nf,ma,NA,NA,female,-9\r\nf,KID,Pa,Ma,F,-9\r\n",
        "f,pa,,,1.0\nf,ma,,,2.0\nf,kid,pa,ma,2.0\n",
        "Family,Sample,Father,Mother,Sex\nf,kid,pa,ma,2E+00\nTotal,,,,1\n",
        "#FID IID PAT MAT SEX\nf pa 0 0 1\nf kid pa ma 2\n",
        "Family ID\tIndividual ID\tPaternal ID\tMaternal ID\tGender\nf\tkid\tpa\tma\t2\n",
        "Our trios\n\nMother;Father;Proband;Sex\nma;pa;kid;F\n",
        "f kid pa ma 2 1 A A G T\ng other x y 1 1 A C 0 0\n",
        pytest.param(f"f kid pa ma 2 0{' A C' * 300}\n", id="array"),
    ],
)
def test_pedigrees_as_people_save_them(read, text):
    pedigree = read(text)
    assert (pedigree.people, pedigree.parents) == (tuple(TRIO), {0: (1, 2)})
    assert pedigree.sexes == {0: "F", 1: "M", 2: "F"}


def test_people_may_be_called_what_columns_are(read):
    assert read("f child father mother 0 0\n", ["child", "father", "mother"]).parents == {0: (1, 2)}


def test_parents_without_reads_belong_to_their_own_family(read):
    text = "1 a dad mum 1\n1 b dad mum 1\n2 c dad mum 1\n2 d dad mum 1\n3 e dad mum 1\n"
    parents = read(text, list("abcde")).parents
    assert parents[0] == parents[1] != parents[2] == parents[3]
    assert 4 not in parents  # whose parents link it to no sample


def test_a_sample_that_the_pedigree_lacks_is_named(read):
    with pytest.warns(AllelicWarning, match="count as unrelated, such as pa"):
        assert len(read("f kid paa ma 1\n").people) == 4


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("f pa 0 0 1\nf ma 0 0 2\nf kid ma pa 1\n", "line 3: ma is both male and female"),
        ("f kid pa ma 1\nf kid 0 ma 1\n", "line 2: kid is listed again"),
        ("f kid pa ma 1\nf pa kid 0 1\n", "their own ancestor"),
        ("f a b c 1\n", "no two samples relatives, and lacks kid, pa, ma"),
        ("Family,Father,Mother,Sex\nf,pa,ma,1\n", "line 2: the row has parents, but no sample"),
        ("kid pa ma\n", "columns must be family, sample, father, mother"),
    ],
)
def test_bad_pedigrees(read, text, words):
    with pytest.raises(AllelicError, match=words):
        read(text)
