"""The forms that laboratories and journals use give the right counts, or name the cell at fault."""

from textwrap import dedent

import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import allelic
from allelic import AllelicError
from allelic.phenotypes import load_system
from allelic.phenotypes.request import Reading
from allelic.phenotypes.tables.reader import read_survey
from tests.phenotypes.test_tables import counts

ABO_RHD = load_system("abo-rhd")
MEN, WOMEN = {"A": 410, "B": 700, "AB": 180, "O": 634}, {"A": 90, "B": 160, "AB": 50, "O": 150}
BOTH = {group: MEN[group] + WOMEN[group] for group in MEN}
SIGNED = {"A+": 470, "A-": 30, "B+": 810, "B-": 50, "AB+": 215, "AB-": 15, "O+": 730, "O-": 54}
RH = {"CCDee": 185, "CcDee": 349, "CcDEe": 133, "ccDEE": 23, "ccDee": 21, "ccdee": 151, "Ccdee": 8}


@pytest.fixture
def read(write):
    def read(text, system="abo", **options):
        lines = dedent(text).strip("\n").replace(" | ", "\n")
        return allelic.freq(system, write(lines), full=False, **options)

    return read


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for line, cells in enumerate(rows):
                sheet.write_row(line, 0, cells)
    return path


BY_SEX = [
    """
    Blood group,Men,Women,Total
    A,410 (21.3%),90 (20.0%),500 (21.1%)
    B,700 (36.4%),160 (35.6%),860 (36.2%)
    AB,180 (9.4%),50 (11.1%),230 (9.7%)
    O,634 (33.0%),150 (33.3%),784 (33.0%)
    Total,1924,450,2374""",
    """
    Table 2. Groups by sex
    Group;Men (n = 1924) n (%);Women (n = 450) n (%)
    A;410 (82,0);90 (18,0)
    B;700 (81,4);160 (18,6)
    AB;180 (78,3);50 (21,7)
    O;634 (80,9);150 (19,1)
    Percentages are of the row""",
    """
    Blood group,Men,,Women,,Total,
    ,n,%,n,%,n,%
    A,410,17.3,90,3.8,500,21.1
    B,700,29.5,160,6.7,860,36.2
    AB,180,7.6,50,2.1,230,9.7
    O,634,26.7,150,6.3,784,33
    Total,1924,81,450,19,2374,100""",
    "ABO,Men,%,Women,% | A,410,21,90,20 | B,700,36,160,36 | AB,180,9,50,11 | O,634,33,150,33",
    """
    Sex,A n (%),B n (%),AB n (%),O n (%),Total
    Men,21.3% (410),36.4% (700),9.4% (180),33.0% (634),"1,924"
    Women,20.0% (90),35.6% (160),11.1% (50),33.3% (150),450
    Both sexes,21.1% (500),36.2% (860),9.7% (230),33.0% (784),"2,374\"""",
    """
    ,Blood group,,,,
    Sex,A,B,AB,O,Total
    Men,410,700,180,634,1924
    %,21.3,36.4,9.4,33.0,100
    Women,90,160,50,150,450
    %,20.0,35.6,11.1,33.3,100""",
    """
    Geschlecht,Gruppe,Anzahl
    Men,A,410 | Men,B,700 | Men,AB,180 | Men,0,634
    Women,A,90 | Women,B,160 | Women,AB,50 | Women,0,150""",
    """
    Sex,Blood group,No. of donors
    Men,A,410 | ,B,700 | ,AB,180 | ,O,634 | ,Total,1924
    Women,A,90 | ,B,160 | ,AB,50 | ,O,150 | ,Total,450
    Grand total,,2374""",
    """
    Blood group,Frequency,Percent
    Men | A,410,21.3 | B,700,36.4 | AB,180,9.4 | O,634,33.0
    Women | A,90,20.0 | B,160,35.6 | AB,50,11.1 | O,150,33.3""",
    "Category,A,B,AB,O | Men,410,700,180,634 | Women,90,160,50,150 | "
    "18-30,300,500,130,384 | 31-65,200,360,100,400",
    "Blood group,Men,Women,Voluntary,Replacement,Total | A,410,90,300,200,500 | "
    "B,700,160,500,360,860 | AB,180,50,130,100,230 | O,634,150,384,400,784",
    "Group,Men Rh+,Men Rh-,Women Rh+,Women Rh-,Total | A,400,10,80,10,500 | B,650,50,160,0,860 | "
    "AB,170,10,45,5,230 | O,600,34,130,20,784",
    "Sex,A,B,AB,O | Men,410,700,180,634 | Women,90,160,50,150 | Delhi,500,860,230,784",
    """
    Sl. No.,Sex,Year,A,B,AB,O,p,q,r
    1,Men,2019,410,700,180,634,0.17,0.26,0.57
    2,Women,2019,90,160,50,150,0.17,0.27,0.56
    Total,,,500,860,230,784,0.17,0.26,0.57""",
]


@pytest.mark.parametrize("text", BY_SEX)
def test_two_populations(text, read):
    study = read(text)
    assert dict(zip(study.survey.names, counts(study), strict=True)) == {"Men": MEN, "Women": WOMEN}
    assert study.remarks[0].startswith("Read 2,374 people in 2 populations")


@pytest.mark.parametrize(
    "text",
    [
        "S.No,Blood group,No. of donors,Percent | 1,A,500,21.1 | 2,B,860,36.2 | 3,AB,230,9.7 | "
        "4,O,784,33.0 | ,Total,2374,100",
        "No.,Type,Spender | 1,A,500 | 2,B,860 | 3,AB,230 | 4,O,784",
        "Group,Count,Frequency | A,500,0.211 | B,860,0.362 | AB,230,0.097 | O,784,0.33",
        "Group,Observed,Expected | A,500,512.3 | B,860,871.0 | AB,230,214.8 | O,784,775.9",
        ",Frequency,Percent,Valid Percent,Cumulative Percent | A,500,21.1,21.1,21.1 | "
        "B,860,36.2,36.2,57.3 | AB,230,9.7,9.7,67.0 | O,784,33.0,33.0,100.0 | Total,2374,100,100,",
        "Blood group,A,B,AB,O,Total | Number,500,860,230,784,2374 | "
        "Percentage,21.06,36.23,9.69,33.02,100",
        "Blood group,n | A,500 | B,860 | AB,230 | O,784 | NA,26 | Total,2400",
        "Blood group,n (%) | ABO | A,500 (21.1) | B,860 (36.2) | AB,230 (9.7) | O,784 (33.0) | "
        "Rh | Positive,2225 (93.7) | Negative,149 (6.3)",
    ],
)
def test_one_population(text, read):
    study = read(text)
    assert (counts(study), study[0].sample_size) == ([BOTH], 2374)


CROSSED = [
    """
    Blood group,Rh positive,Rh negative,Total
    A,470,30,500 | B,810,50,860 | AB,215,15,230 | O,730,54,784 | Total,2225,149,2374""",
    """
    ABO,Rh factor,,Total
    ,Positive,Negative,
    A,470 (94.0),30 (6.0),500 | B,810 (94.2),50 (5.8),860 | AB,215 (93.5),15 (6.5),230
    O,730 (93.1),54 (6.9),784""",
    "Rh(D),A,B,AB,O,Total | Positive,470,810,215,730,2225 | Negative,30,50,15,54,149",
    """
    Region,A,,B,,AB,,O,,Total
    ,Rh+,Rh-,Rh+,Rh-,Rh+,Rh-,Rh+,Rh-,
    North,470,30,810,50,215,15,730,54,2374""",
    """
    ,Rh +ve,,,,Rh -ve,,,
    Region,A,B,AB,O,A,B,AB,O
    North,470,810,215,730,30,50,15,54""",
    "ABO,Rh,Donors | A,+,470 | ,-,30 | B,+,810 | ,-,50 | AB,+,215 | ,-,15 | O,+,730 | ,-,54",
    "Group,n | Rh positive | A,470 | B,810 | AB,215 | O,730 | "
    "Rh negative | A,30 | B,50 | AB,15 | O,54",
    "Group,n | A,500 | A+,470 | A-,30 | B,860 | B+,810 | B-,50 | AB,230 | AB+,215 | AB-,15 | "
    "O,784 | O+,730 | O-,54 | Total,2374",
    "Anti-A,Anti-B,Anti-D,Count | +,-,+,470 | +,-,-,30 | -,+,+,810 | -,+,-,50 | +,+,+,215 | "
    "+,+,-,15 | -,-,+,730 | -,-,-,54",
]


@pytest.mark.parametrize("text", CROSSED)
@pytest.mark.parametrize(
    ("system", "expected"), [("abo-rhd", SIGNED), ("abo", BOTH), ("rhd", {"D+": 2225, "D-": 149})]
)
def test_abo_by_rhd(text, system, expected, read):
    study = read(text, system)
    assert (counts(study), study[0].sample_size) == ([expected], 2374)


def test_small_counts_and_short_names_are_not_reagents(read):
    study = read("Centre,A,B,AB,O,Total | A,4,3,-,4,11 | B,1,2,3,4,10 | C,1,0,-,0,1")
    assert counts(study) == [{"A": 4, "B": 3, "O": 4}, {"A": 1, "B": 2, "AB": 3, "O": 4}, {"A": 1}]


def test_a_missing_count_is_not_a_zero(read):
    with pytest.raises(AllelicError, match="line 2: under n, there is no count"):
        read("Group,n | A,NA | B,8 | O,7", "abo-rhd")


def test_published_rh_percentages_give_the_published_haplotypes(read):
    # White Americans, from the AABB Technical Manual (16th edition) as Medscape reprints it.
    text = """
        Antigens,White % | Rh-positive | DCe,18.5 | DcE,2.3 | DCce,34.9 | DcEe,11.8 | Dce,2.1
        DCE,0.01 | DCEe,0.2 | DCcE,0.1 | DCcEe,13.3 | Rh-negative | Cce,0.8 | Ce,Rare | cEe,0.9
        cE,Rare | ce,15.1 | CcE,0.05 | CcEe,Rare"""
    found = read(text, "rh", treat={"Rare": 0})[0].frequencies
    published = {"cDe": 0.04, "CDe": 0.42, "cDE": 0.14, "cde": 0.37, "Cde": 0.02, "cdE": 0.01}
    assert {name: found[name] for name in published} == pytest.approx(published, abs=0.02)


def test_the_same_people_by_abo_and_by_rhd_count_once(read):
    (estimate,) = read("A,B,AB,O,Rh+,Rh-,n | 500,860,230,784,2225,149,2374", "abo-rhd")
    joint = allelic.freq("abo-rhd", SIGNED, full=False)
    assert estimate.sample_size == 2374
    assert estimate.standard_errors == pytest.approx(joint.standard_errors)


def test_counts_in_memory_say_what_was_not_counted():
    study = allelic.freq("abo", {"men": MEN, "women": WOMEN, "Total": BOTH}, full=False)
    assert "not counted again: Total" in study.remarks[0]
    assert allelic.freq("abo", tuple(MEN.items()), full=False).sample_size == 1924


def test_subtotals_are_checked_and_not_counted(read):
    text = """
        Region,Sex,A,B,AB,O
        North,M,100,50,20,130 | North,F,90,40,15,120 | North,Total,190,90,35,250
        South,M,80,80,30,110 | South,F,70,75,25,100 | South,Total,150,155,55,210
        Grand total,,340,245,90,460"""
    for variant in (text, text.replace(",Total", ","), text.replace("North,Total", "Subtotal,")):
        study = read(variant)
        assert study.survey.names == ["North, M", "North, F", "South, M", "South, F"]
        assert (round(study.homogeneity.statistic, 1), study.homogeneity.df) == (30.4, 6)
    assert [estimate.sample_size for estimate in read(text, by="Region")] == [565, 570]


@pytest.mark.parametrize(
    "labels",
    [
        "CCDee CcDee CcDEe ccDEE ccDee ccee Ccee",
        "R1R1 R1r R1R2 R2R2 R0r rr r'r",
        "R₁R₁ R₁r R₁R₂ R₂R₂ Ror rr r′r",
        "DCe/DCe DCe/dce DCe/DcE DcE/DcE Dce/dce dce/dce dCe/dce",
        "CDe/CDe CDe/ce CDe/cDE cDE/cDE cDe/ce ce/ce Ce/ce",
        "DCe DCce DCcEe DcE Dce ce Cce",
        "DCCee DCcee DCcEe DccEE Dccee dccee dCcee",
        "CCDDee CcDdee CcDDEe ccDDEE ccDdee ccddee Ccddee",
    ],
)
def test_rh_notations(labels):
    written = dict(zip(labels.split(), RH.values(), strict=True))
    assert counts(allelic.freq("rh", {"": written}, full=False)) == [RH]


def test_rh_labels_that_leave_an_antigen_untyped():
    def read(*labels):
        return set(counts(allelic.freq("rh", {"": dict.fromkeys(labels, 7)}, full=False))[0])

    assert read("CCee", "ccEe") == {"CCee", "ccEe"}
    assert read("CCDee", "ccdee", "Ccee") == {"CCDee", "ccdee", "Ccee"}
    assert read("ccDee", "ccDE") == {"ccDee", "ccDE+"}


def test_one_phenotype_in_three_notations(read):
    text = """
        Serology,Phenotype,Shorthand,Approximate % frequency
        D+ C+ E- c+ e+,CcDee,R1r,60.5 | D- C- E- c+ e+,ccdee,rr,39.5"""
    assert counts(read(text, "rh")) == [pytest.approx({"CcDee": 60.5, "ccdee": 39.5})]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Antigen,Positive,Negative | D,850,150 | K,90,910 | k,998,2 | Lea,220,780", {}),
        (
            "Antigen,Present n (%),Absent n (%),Total | K,90 (9),910 (91),1000 | "
            "k,998 (99.8),2 (0.2),1000",
            {},
        ),
        ("Antigen,Number positive,No. tested,% | K,90,1000,9.0 | k,998,1000,99.8", {}),
        ("Antigen,Frequency (%) | C,68 | K,9 | k,99.8", {"sample_size": 1000}),
        ("Study,n,D,C,K,k | Ours,1000,85,68,9.0,99.8", {}),
        ("Result,K,k | Positive,90,998 | Negative,910,2", {}),
        (",K,,k, | Site,Pos,Neg,Pos,Neg | Ours,90,910,998,2", {}),
        ("Phenotype,n | K+,90 | K-,910 | k+,998 | k-,2", {}),
    ],
)
def test_antigen_tallies_are_of_the_same_people(text, options, read):
    study = read(text, "kell", **options)
    assert counts(study) == [pytest.approx({"K+k-": 2, "K+k+": 88, "K-k+": 910})]
    assert study[0].sample_size == 1000


def test_rh_antigen_tallies_give_alleles_and_no_haplotypes(read):
    text = "Antigen,Pos,Neg | D,840,160 | C,680,320 | c,800,200 | E,290,710 | e,980,20"
    (estimate,) = read(text, "rh")
    expected = {"C": 0.44, "c": 0.56, "D": 0.6, "d": 0.4, "E": 0.155, "e": 0.845}
    assert (estimate.frequencies, estimate.sample_size) == (pytest.approx(expected), 1000)


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        ("abo-rhd", {"O+": 2, "A-": 1, "AB+": 1, "B": 1}),
        ("abo", {"O": 2, "A": 1, "AB": 1, "B": 1}),
        ("rhd", {"D+": 3, "D-": 1}),
    ],
)
def test_reagent_grades(system, expected, read):
    text = """
        Donor ID,Anti-A,Anti-B,"Anti-A,B",Anti-D,A1 cells,HIV
        7,0,0,0,3+,4+,neg | 9,4+,0,4+,0,0,neg | 12,4+,3+,4+,2+,0,neg | 13,0,0,0,+++,4+,pos
        20,-,4,4+,NA,4+,neg"""
    assert counts(read(text, system)) == [expected]


def test_the_user_decides_what_a_value_counts_as(read):
    text = "Donor,ABO,Rh(D) | x,O,Pos | y,A,Weak D | z,A,Neg | w,B,weak d"
    with pytest.raises(AllelicError, match=r"line 3: under Rh\(D\), 'Weak D' .* `treat`"):
        read(text, "abo-rhd")
    for meaning, sign in (("D+", "+"), ("neg", "-"), ("NA", "")):
        (found,) = counts(read(text, "abo-rhd", treat={"Weak D": meaning}))
        assert found[f"B{sign}"] == 1
    assert counts(read(text)) == [{"A": 2, "B": 1, "O": 1}]
    wide = "Site,Rh+,Weak D,Rh- | x,80,5,16"
    assert counts(read(wide, "rhd", treat={"Weak D": "Rh+"})) == [{"D+": 85, "D-": 16}]
    assert counts(read(wide, "rhd", ignore="Weak D")) == [{"D+": 80, "D-": 16}]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,A_1,A_2 | p,01:01,02:01 | q,****,**** | r,02:01,01:01 | s,01:01,01:01", {}),
        (
            "id,x,y | p,A*01:01,A*02:01 | r,A*02:01,A*01:01 | s,A*01:01,A*01:01",
            {"columns": ["x", "y"]},
        ),
    ],
)
def test_two_allele_columns(text, options, read, write):
    system = write('alleles = ["01:01", "02:01"]', "hla.toml")
    assert counts(read(text, system, **options)) == [{"01:01": 1, "01:01/02:01": 2}]


def test_alleles_that_would_be_masked_are_counted(read):
    (estimate,) = read("id,allele 1,allele 2 | p,A,O | q,A,A | r,O,O | s,B,O")
    assert estimate.frequencies == pytest.approx({"A": 3 / 8, "B": 1 / 8, "O": 4 / 8})


def test_every_sheet_is_read(tmp_path):
    def sheet(counted):
        return [["Donors"], [], ["Blood group", "Count"], *counted.items()]

    sheets = {"Notes": [["Typed by tube"]], "2021": sheet(MEN), "2022": sheet(WOMEN)}
    path = workbook(tmp_path / "years.xlsx", **sheets, Summary=sheet(BOTH))
    study = allelic.freq("abo", path, full=False)
    assert (study.survey.names, counts(study)) == (["2021", "2022"], [MEN, WOMEN])
    assert "no phenotypes in sheet Notes" in study.remarks[0]
    assert counts(allelic.freq("abo", path, sheets="2022", full=False)) == [WOMEN]
    assert len(allelic.freq("abo", path, count_columns="Count", full=False)) == 2
    with pytest.raises(AllelicError, match="no sheet '2023': Notes, 2021"):
        allelic.freq("abo", path, sheets=2023)


def test_a_summary_of_a_list_is_the_same_people(tmp_path):
    donors = [["id", "ABO"], *([f"d{n}", "AO"[n % 3 > 0]] for n in range(60))]
    path = workbook(tmp_path / "book.xlsx", Donors=donors, Summary=[["A", "O"], [20, 40]])
    assert counts(allelic.freq("abo", path, full=False)) == [{"A": 20, "O": 40}]


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(BY_SEX + CROSSED), st.randoms(use_true_random=False))
def test_a_spoiled_table_is_read_or_refused_with_a_message(write, text, random):
    rows = [line.split(",") for line in dedent(text).strip().replace(" | ", "\n").splitlines()]
    for _ in range(2):
        row = random.choice(rows)
        row[random.randrange(len(row))] = random.choice(["", "Total", "A", "-", "n", "%", "7", "x"])
    try:
        survey = read_survey(ABO_RHD, write("\n".join(map(",".join, rows))), Reading())
    except AllelicError:
        return
    assert (survey.counts >= 0).all()
    assert survey.remarks[0].startswith("Read ")


def test_merged_cells(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "merged.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range(0, 1, 0, 6, "Donors")
        sheet.merge_range(2, 1, 3, 1, "Region")
        for at, group in enumerate(MEN):
            sheet.merge_range(2, 2 + 2 * at, 2, 3 + 2 * at, group)
        sheet.write_row(3, 2, ["Rh+", "Rh-"] * 4)
        sheet.write_row(4, 1, ["North", *SIGNED.values()])
    study = allelic.freq("abo-rhd", tmp_path / "merged.xlsx", full=False)
    assert (study.survey.names, counts(study)) == (["North"], [SIGNED])


@pytest.mark.parametrize(
    ("text", "cause", "options", "people"),
    [
        (
            "Group,n | A,5 | B,8 | AB,2 | O,7 | Total,23",
            "line 6: under n, .*22.*`ignore`",
            {"ignore": "Total"},
            [22],
        ),
        (
            "Group,n (%) | A,50 (25) | B,80 (40) | O,70 (45)",
            "line 4: .*70 is not 45%.*`units`",
            {"units": "counts"},
            [200],
        ),
        (
            "Group,n,% | A,50,25 | B,80,40 | O,70,45",
            "line 4: .*70 is not 45%",
            {"ignore": "%"},
            [200],
        ),
        (
            "Site,A,B,O | x,5,8,7 | y,1,2,3 | Total,6,10,11",
            "line 4: this total is not the sum",
            {"ignore": "Total"},
            [20, 6],
        ),
        (
            "Group,n | A,5 | O,7 | Bombay,1",
            "line 4: 'Bombay' .*`treat`",
            {"treat": {"Bombay": "NA"}},
            [12],
        ),
        ("Site,A,B,AB,O,Other | x,5,8,2,7,1", "'Other' .*`ignore`", {"ignore": "Other"}, [22]),
        (
            "Site,A,B,AB,O,Summe | x,5,8,2,7,22",
            "'Summe' .*`treat`",
            {"treat": {"Summe": "Total"}},
            [22],
        ),
        (
            "Group,n | A,5 | O,7 | A,4",
            "line 4: A is counted twice",
            {"count_columns": "n"},
            [16],
        ),
        ("Group,Hb | A,13 | O,14 | A,12", "`per_person`", {"per_person": True}, [3]),
        (
            "Group,Count,Number | A,5,6 | O,7,8",
            "`count_columns`",
            {"count_columns": "Number"},
            [14],
        ),
        (
            "Group,% | A,42 | O,58 | AB,rare",
            "line 4: under %, 'rare'",
            {"treat": {"rare": 0}},
            [None],
        ),
        ("id,ABO | 1,A | 2,? | 3,O", r"line 3: under ABO, '\?'", {"treat": {"?": None}}, [2]),
        (
            "Group,n | A,5 [25] | B,8 [40] | O,7 of 20",
            "line 4: under n, '7 of 20'",
            {"ignore": "O", "units": "counts"},
            [13],
        ),
    ],
)
def test_what_does_not_add_up_is_named_with_the_option_that_settles_it(
    text, cause, options, people, read
):
    with pytest.raises(AllelicError, match=cause):
        read(text)
    assert [estimate.sample_size for estimate in read(text, **options)] == people


@pytest.mark.parametrize(
    "text",
    [
        "ID,Blood group,Anzahl | 1,A,5 | 2,B,8 | 3,O,7",
        "Blood group,Men | A,5/20 (25%) | B,8/20 (40%) | O,7/20 (35%)",
        "Blood group,Men | A,5 donors | B,8 donors | O,7 donors",
    ],
)
def test_a_table_of_counts_is_never_a_few_people(text, read):
    with pytest.raises(AllelicError, match=r"`count_columns`|is not a number"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "Name,Blood group,Hb | "
        + " | ".join(f"p{n},{'ABO'[n % 3]},{12 + n % 4}" for n in range(12)),
        "Blood group,Hb | " + " | ".join(f"{'ABO'[n % 3]},{12 + n % 4}" for n in range(12)),
        "Donor No,Blood group,No. of donations | "
        + " | ".join(f"{7 * n},{'ABO'[n % 3]},{n}" for n in range(12)),
        " | ".join(f"{n + 1},{'ABO'[n % 3]}" for n in range(12)),
    ],
)
def test_numbers_beside_people_count_nobody(text, read):
    study = read(text)
    assert counts(study) == [{"A": 4, "B": 4, "O": 4}]
    assert "a row per person" in study.remarks[0]
    assert "not used" in study.remarks[0]
