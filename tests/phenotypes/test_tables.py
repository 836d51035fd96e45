"""Tables as people save them give the clean table's counts, or a message that names the cause."""

import polars as pl
import pytest
import xlsxwriter

import allelic
from allelic import AllelicError

pytestmark = pytest.mark.filterwarnings("ignore:rows left out")

NORTH, SOUTH = {"A": 4, "B": 3, "AB": 1, "O": 5}, {"A": 2, "B": 0, "AB": 2, "O": 7}
PEOPLE = [
    (place, group)
    for place, counts in (("North", NORTH), ("South", SOUTH))
    for group, count in counts.items()
    for _ in range(count)
]


def people(header, row):
    return "\n".join(
        [header, *(row.format(n=n, place=p, group=g) for n, (p, g) in enumerate(PEOPLE))]
    )


@pytest.fixture
def read(write):
    return lambda text, system="abo", **options: allelic.freq(
        system, write(text), full=False, **options
    )


def counts(study):
    labels, columns = study.survey.model.labels, study.survey.counts.T.tolist()
    return [{k: n for k, n in zip(labels, column, strict=True) if n} for column in columns]


@pytest.mark.parametrize(
    "text",
    [
        "population,A,B,AB,O\nNorth,4,3,1,5\nSouth,2,0,2,7\n",
        "\ufeffo;ab;b;a;Town\r\n5;1;3;4;North\r\n\r\n7;2;0;2;South\r\n;;;;\r\n",
        "ABO groups, 1950\n\nplace\t0\tA\tB\tAB\nNorth\t5\t4\t3\t1\nSouth\t7\t2\t0\t2",
        "site,Group A,Group B,Group AB,Group O\nNorth,4.0,3.0,1.0,5.0\nSouth,2,0,2,7",
        "site,n_A,n_B,n_AB,n_O,n\nNorth,4,3,1,5,13\nSouth,2,,2,7,11",
        "site,A,A %,B,B %,AB,AB %,O,O %\n"
        "North,4,30.8,3,23.1,1,7.7,5,38.5\nSouth,2,18.2,0,0,2,18.2,7,63.6",
        "site,A,B,AB,O,Total\nNorth,4,3,1,5,13\nSouth,2,0,2,7,11\nTotal,6,3,3,12,24",
        ",site,year,A,B,AB,O\n0,North,1950,4,3,1,5\n1,South,1951,2,0,2,7",
        "site,A+,A-,B+,B-,AB+,AB-,O+,O-\nNorth,3,1,3,0,1,0,4,1\nSouth,1,1,0,0,2,0,7,0",
        "site,A,A+,A-,B,AB,O\nNorth,4,3,1,3,1,5\nSouth,2,1,1,0,2,7",
        "Blood group,North,South\nA,4,2\nB,3,0\nAB,1,2\nO,5,7\nTotal,13,11",
        "Blood group,North,South,Total\nA,4,2,6\nB,3,0,3\nAB,1,2,3\n0,5,7,12",
        "population,phenotype,count\n"
        "North,A,4\nNorth,B,3\nNorth,AB,1\nNorth,O,5\nSouth,A,2\nSouth,AB,2\nSouth,O,7",
        people("id,region,blood group", "{n},{place},{group}"),
        people("ABO;Age;Site;Ward", "{group};4{n};{place};A"),
        people("donor,population,result,smoker", "D{n},{place},{group} pos,0"),
        people("id,cohort,Type", "{n},{place},{group}") + "\n98,north,\n99,South,NA",
    ],
)
def test_layouts(text, read):
    study = read(text)
    assert study.survey.names == ["North", "South"]
    assert counts(study) == [NORTH, {"A": 2, "AB": 2, "O": 7}]
    assert study.survey.sized.all()
    assert study.problems == []


@pytest.mark.parametrize(
    "text",
    [
        "A,B,AB,O\n4,3,1,5",
        "A,4\nB,3\nAB,1\nO,5",
        "group,n\nA,4\nB,3\nAB,1\nO,5",
        "type,count,percent\nA,4,30.8\nB,3,23.1\nAB,1,7.7\nO,5,38.5",
        "\n".join(group for place, group in PEOPLE if place == "North"),
    ],
)
def test_layouts_of_one_population(text, read):
    assert counts(read(text)) == [NORTH]


def test_workbooks_frames_mappings_and_lists(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate(
            [["Survey"], [], ["place", "A", "B", "AB", 0], ["North", *NORTH.values()]]
        ):
            sheet.write_row(row, 1, cells)
    expected = allelic.freq("abo", NORTH, full=False).frequencies
    for data in (tmp_path / "book.xlsx", pl.DataFrame([NORTH]), {"North": NORTH}):
        assert allelic.freq("abo", data, full=False)[0].frequencies == expected
    assert allelic.freq("abo", [g for _, g in PEOPLE[:13]], full=False).frequencies == expected


@pytest.mark.parametrize(
    ("system", "text", "expected"),
    [
        (
            "abo-rhd",
            "type\nO+\n0 neg\nA Rh(D) Positive\nab neg.\nB -ve\nA",
            {"O+": 1, "O-": 1, "A+": 1, "AB-": 1, "B-": 1, "A": 1},
        ),
        ("abo-rhd", "Rh,ABO\npos,A\nneg,O\n,B\n+,A", {"A+": 2, "O-": 1, "B": 1}),
        ("abo-rhd", "A,A+,A-,B+,B-,AB+,AB-,O+,O-\n9,7,2,0,0,0,0,3,0", {"A+": 7, "A-": 2, "O+": 3}),
        (
            "rh",
            "id,D,C,c,E,e\n1,+,+,+,-,+\n2,0,0,4+,0,+\n3,+,+,-,-,+",
            {"CcDee": 1, "ccdee": 1, "CCDee": 1},
        ),
        ("abo-rhd", "ABO,RhD\nA,1\nO,0\nO,Yes", {"A+": 1, "O-": 1, "O+": 1}),
        ("rh", "DCcee,C-c+D-E-e+,CCDee\n3,2,1", {"CcDee": 3, "ccdee": 2, "CCDee": 1}),
        ("mn", "MM,MN,NN,N\n3,2,1,6", {"M": 3, "MN": 2, "N": 1}),
        ("mn", "n,M,MN,N\n6,3,2,1", {"M": 3, "MN": 2, "N": 1}),
        ("mn", "sex,result\nM,MN\nM,N\nF,M", {"M": 1, "MN": 1, "N": 1}),
        ("duffy", "Fya,Fyb\n+,-\n-,-\n+,", {"Fy(a+b-)": 1, "Fy(a-b-)": 1, "Fy(a+)": 1}),
        (
            "xg",
            "Sex,Xg\nM,+\nF,neg\nfemale,Xg(a+)",
            {"male Xg(a+)": 1, "female Xg(a-)": 1, "female Xg(a+)": 1},
        ),
        ("a1a2bo", "A1,A2,A,B,A1B,A2B,O\n,,9,2,1,0,8", {"A": 9, "B": 2, "A1B": 1, "O": 8}),
    ],
)
def test_spellings(system, text, expected, read):
    assert counts(read(text, system)) == [expected]


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("A,B,AB,O\n42%,10%,4%,44%", None),
        ("A (%),B (%),AB (%),O (%)\n42,10,4,44", None),
        ("A,B,AB,O\n0.42,0.1,0.04,0.44", None),
        ("A;B;AB;O\n42;10;4;44\n41,5;10,5;4;44", None),
        ("A,B,AB,O\n42,10,4,44\n40,12,4,45", None),
        ("A,B,AB,O\n42,10,4,44\n40,12,4,45\n40,12,4,44\n38,10,4,44", None),
        ("A,B,AB,O,Total\n42%,10%,4%,44%,100", None),
        ("A,B,AB,O,Total\n42,10,4,44,100\n40,12,4,44,100", None),
        ('Population,A,B,AB,O\n"3,074,579",42%,10%,4%,44%', None),
        ("ABO,%\nA,42\nB,10\nAB,4\nO,44", None),
        ("A,B,AB,O,n\n42%,10%,4%,44%,100", 100),
        ("A,B,AB,O,sample size\n42,10,4,44,500", 500),
        ("A,B,AB,O,N\n0.42,0.1,0.04,0.44,500", 500),
        ("A,B,AB,O,n\n42,10,4,44,100\n40,12,4,44,100", 100),
    ],
)
def test_percentages_are_never_taken_for_counts(text, size, read):
    study = read(text)
    assert study.problems == []
    assert {estimate.sample_size for estimate in study} == {size}
    shares = {"A": 0.42, "B": 0.1, "AB": 0.04, "O": 0.44}
    assert counts(study)[0] == pytest.approx(
        {name: share * (size or 100) for name, share in shares.items()}
    )
    assert (study[0].standard_errors["A"] is None) == (size is None)


def test_options_settle_what_the_numbers_are(read):
    text = "A,B,AB,O\n42,10,4,44\n40,12,4,44"
    assert read(text, units="counts")[0].sample_size == 100
    assert read(text, sample_size=250)[0].sample_size == 250


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("x,4,three,1,5,13", "under B, 'three' is not a number"),
        ("x,4,-3,1,5,7", "negative"),
        ("x,4,,1,5,13", "under B, there is no count"),
        ("x,4,3", "under AB, there is no count"),
        ("x,y,4,3,1,5,13", "7 cells"),
        ("x,0,0,0,0,0", "nobody"),
        ("x,4,3,1,5,31", "add up to 13, but the total is 31"),
        ("x,40%,10%,4%,4%,500", "add up to 58%"),
        ("x,4e12,0,0,0,4e12", "limit"),
    ],
)
def test_a_bad_row_stops_the_run_unless_it_may_be_skipped(row, problem, read):
    text = f"place,A,B,AB,O,n\nNorth,4,3,1,5,13\n{row}\nSouth,2,0,2,7,11"
    with pytest.raises(AllelicError, match=f"line 3.*{problem}.*`skip_bad_rows`"):
        read(text)
    study = read(text, skip_bad_rows=True)
    assert study.survey.names == ["North", "South"]
    assert len(study.problems) == 1
    assert "line 3" in study.problems[0]
    assert problem in study.problems[0]


def test_a_bad_person_is_named_and_the_others_are_kept(read):
    study = read("id,ABO\n1,A\n2,Q\n3,O\n4,O", skip_bad_rows=True)
    assert counts(study) == [{"A": 1, "O": 2}]
    assert "line 3: under ABO, 'Q' is not a phenotype" in study.problems[0]


def test_a_bad_count_takes_its_whole_population_out(read):
    study = read("population,type,count\nx,A,4\nx,O,many\ny,A,3\ny,O,5", skip_bad_rows=True)
    assert study.survey.names == ["y"]
    assert "line 3" in study.problems[0]


@pytest.mark.parametrize(
    ("system", "text", "cause"),
    [
        ("abo", "place,A,B,ABB,O\nx,4,3,1,5", "'ABB' is not a phenotype"),
        ("abo", "place,AA,AO,BB,BO,AB,OO\nx,1,2,3,4,5,6", "'AA' is not a phenotype"),
        ("abo", "A,B,AB,O,a\n4,3,1,5,2", "one phenotype"),
        ("abo", "mother,child\nA,O\nB,B", "`columns`"),
        ("abo", "place,M,MN,N\nx,1,2,3", "no heading or column"),
        ("abo", "place,A,B,AB,O", "no rows"),
        ("abo", 'id,ABO,note\n1,A,x\n2,O,"oops\n3,B,y\n4,O,z', "quote"),
        ("abo", 'place,A,B,AB,O\nw,4,3,1,5\nx,",3,1,5\ny,4,3,1,5\nz,4,3,1,5', "quote"),
        ("rh", "CcDee,CCDxee,ccdee\n3,2,1", "'CCDxee' is not a phenotype"),
        ("mnss", "MS,MSS,MS,NS\n1,2,3,4", "one phenotype"),
        ("xg", "Xg(a+),Xg(a-)\n60,41", "needs a sex"),
    ],
)
def test_what_is_ambiguous_is_refused(system, text, cause, read):
    with pytest.raises(AllelicError, match=cause):
        read(text, system)


def test_columns_can_be_chosen(read):
    study = read("mother,child,clinic\nA,O,x\nB,B,y\nA,O,x", columns=["child"], by="Clinic")
    assert counts(study) == [{"O": 2}, {"B": 1}]
