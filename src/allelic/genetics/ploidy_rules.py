"""Ploidy by sample and region: a number, a preset for a human build, or a table."""

from collections.abc import Container, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

from allelic.errors import AllelicError, UsageError
from allelic.files.output import StrPath

# A number, a build or a table's path; or a number for each contig or sample that is named.
PloidyChoice = int | StrPath | Mapping[str, int]
# A sex for everyone, or a table's path; or a sex for each sample.
SexChoice = StrPath | Mapping[str, str | int]

MOST_PLOIDY = 16
ANY = "*"


class Rule(NamedTuple):
    """Positions are 1-based and inclusive. ``who`` is a sample, a sex or ``*``."""

    contig: str
    start: int
    end: int
    who: str
    copies: int


_WHOLE = 1, (1 << 31) - 1
# The pseudoautosomal regions of X, as the Genome Reference Consortium gives them.
_PSEUDOAUTOSOMAL = {
    "grch37": ((60_001, 2_699_520), (154_931_044, 155_260_560)),
    "grch38": ((10_001, 2_781_479), (155_701_383, 156_030_895)),
}
_SEXES = {"m": "M", "male": "M", "1": "M", "xy": "M", "f": "F", "female": "F", "2": "F", "xx": "F"}


def ploidy_rules(ploidy: int | StrPath) -> tuple[list[Rule], bool]:
    """The rules, of which later ones win, and whether they are a preset's."""
    text = str(ploidy)
    if text.lstrip("-").isdecimal():
        if not 1 <= int(text) <= MOST_PLOIDY:
            raise UsageError(f"`ploidy` must be from 1 to {MOST_PLOIDY}")
        return [Rule(ANY, *_WHOLE, ANY, int(text))], False
    if text.lower() in _PSEUDOAUTOSOMAL:
        return _preset(_PSEUDOAUTOSOMAL[text.lower()]), True
    if not Path(text).exists():
        raise UsageError(f"`ploidy` is a number, GRCh37, GRCh38 or a file, and {text} is none")
    return _read_rules(text), False


def mapped_rules(
    ploidy: Mapping[str, int], contigs: Container[str], samples: Container[str]
) -> list[Rule]:
    """Each key is a contig, a sample, a sex or ``*``. Contigs win, as they do in a table."""
    rules: list[Rule] = []
    for key, copies in ploidy.items():
        name = str(key)
        if not isinstance(copies, Integral) or not 0 <= copies <= MOST_PLOIDY:
            raise UsageError(f"`ploidy` must be from 0 to {MOST_PLOIDY}, and {name} has {copies!r}")
        if name in contigs and name in samples:
            raise UsageError(f"{name} in `ploidy` is both a contig and a sample; give a table")
        if name in contigs:
            rules.append(Rule(name, *_WHOLE, ANY, int(copies)))
        elif name == ANY or name in samples or name.lower() in ("m", "f", "male", "female"):
            rules.append(Rule(ANY, *_WHOLE, name, int(copies)))
        else:
            raise UsageError(f"{name} in `ploidy` is no contig, sample or sex of this run")
    return _general_first(rules)


def _general_first(rules: list[Rule]) -> list[Rule]:
    return sorted(
        rules,
        key=lambda rule: (
            rule.contig != ANY,
            rule.who != ANY and not sex_of(rule.who),
            rule.who != ANY,
        ),
    )


def _preset(pseudoautosomal: Sequence[tuple[int, int]]) -> list[Rule]:
    rules = [Rule(name, *_WHOLE, ANY, 1) for name in ("MT", "M", "chrM", "chrMT")]
    for x, y in (("X", "Y"), ("chrX", "chrY")):
        rules += [Rule(x, *_WHOLE, "M", 1), Rule(y, *_WHOLE, "M", 1), Rule(y, *_WHOLE, "F", 0)]
        rules += [Rule(x, *region, "M", 2) for region in pseudoautosomal]
    return rules


def _read_rules(path: str) -> list[Rule]:
    """The columns of ``bcftools call `ploidy`-file``. Rules for every contig go first."""
    from allelic.files.tables import open_table

    rules = []
    names = "contig", "from", "to", "sample or sex", "ploidy"
    with open_table(path, is_header=lambda keys: "ploidy" in keys[4:], names=names) as table:
        for row in table.rows():
            contig, _, _, who, _ = row.cells[:5]
            if not (contig and who):
                raise table.error(row.line, None, f"expected five columns: {', '.join(names)}")
            first, last = (
                whole if row.cells[column] == ANY else table.count(row, column)
                for column, whole in enumerate(_WHOLE, 1)
            )
            count = table.count(row, 4)
            if not 0 <= count <= MOST_PLOIDY or last < first:
                problem = (
                    f"ploidy is from 0 to {MOST_PLOIDY}, and a region cannot end before it starts"
                )
                raise table.error(row.line, None, problem)
            rules.append(
                Rule(contig, max(min(first, _WHOLE[1]), 1), min(last, _WHOLE[1]), who, count)
            )
    return _general_first(rules)


def sex_of(text: str) -> str | None:
    return _SEXES.get(text.lower().removesuffix(".0"))  # as pandas writes a column with gaps


def read_sexes(sexes: SexChoice, samples: Sequence[str]) -> dict[str, str]:
    """``M`` or ``F`` for every sample, or a table of samples and sexes, or a PED file."""
    if isinstance(sexes, Mapping):
        given = {sample: sex_of(str(sexes.get(sample))) or "" for sample in samples}
        for sample in (sample for sample in samples if not given[sample]):
            raise UsageError(f"`sex` does not give M or F for {sample}")
        return given
    if sex := sex_of(str(sexes)):
        return dict.fromkeys(samples, sex)
    from allelic.files.tables import open_table

    found: dict[str, str] = {}
    wanted = set(samples)
    with open_table(
        sexes, is_header=lambda keys: bool({"sex", "gender"} & set(keys)), names=[""] * 6
    ) as table:
        named = table.find("sex", "gender")
        sample_at = table.find("sample", "sample id", "iid", "individual id", "id")
        for row in table.rows():
            is_pedigree = named is None and bool(row.cells[4])
            sample = row.cells[int(is_pedigree) if sample_at is None else sample_at]
            text = row.cells[(4 if is_pedigree else 1) if named is None else named]
            if sample in wanted:
                if not (sex := sex_of(text)):
                    raise table.error(
                        row.line, None, f"the sex of {sample}, {text!r}, is not M or F"
                    )
                if found.setdefault(sample, sex) != sex:
                    raise table.error(row.line, None, f"{sample} is listed with both sexes")
    for sample in samples:
        if sample not in found:
            raise AllelicError(f"{sexes} gives no sex for {sample}")
    return found
