"""Ploidy by sample and region: a number, a preset for a human build, or a table."""

from collections.abc import Container, Mapping
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

from allelic.errors import UsageError
from allelic.files.output import StrPath
from allelic.files.regions import unknown_contig
from allelic.genetics.ploidy_builds import Build, build_named
from allelic.genetics.ploidy_sexes import sex_of
from allelic.reads.reference import Reference

# A number, a build or a table's path; or a number for each contig or sample that is named.
PloidyChoice = int | StrPath | Mapping[str, int | str]

MOST_PLOIDY = 16  # twice that of an octoploid; genotypes multiply quickly beyond it
ANY = "*"
POOL = -1  # stands for the copies of a pool, whose haplotypes may have any fractions


class Rule(NamedTuple):
    """Positions are 1-based and inclusive. ``who`` is a sample, a sex or ``*``."""

    contig: str
    start: int
    end: int
    who: str
    copies: int


_WHOLE = 1, (1 << 31) - 1
_FEMALE_COPIES = {"X": 2, "Y": 0}  # bcftools' presets, which take every contig as that chromosome


def ploidy_rules(ploidy: int | StrPath, reference: Reference) -> list[Rule]:
    """The rules, of which later ones win."""
    text = str(ploidy)
    if text.lstrip("-").isdecimal():
        if not 1 <= int(text) <= MOST_PLOIDY:
            raise UsageError(f"`ploidy` must be from 1 to {MOST_PLOIDY}")
        return [Rule(ANY, *_WHOLE, ANY, int(text))]
    if _is_pool(text):
        return [Rule(ANY, *_WHOLE, ANY, POOL)]
    if build := build_named(text):
        return _preset(build, reference)
    if text in _FEMALE_COPIES:
        return [Rule(ANY, *_WHOLE, "M", 1), Rule(ANY, *_WHOLE, "F", _FEMALE_COPIES[text])]
    if not Path(text).exists():
        raise UsageError(
            f"`ploidy` is a number, pool, GRCh37, GRCh38 or a file, and {text} is none"
        )
    rules = read_rules(text)
    named = [rule.contig for rule in rules if rule.contig != ANY]
    if named and not reference.numbers.keys() & named:
        raise unknown_contig(text, named[0], reference)
    return rules


def _is_pool(value: object) -> bool:
    return str(value).lower() == "pool"


def mapped_rules(
    ploidy: Mapping[str, int | str], contigs: Container[str], samples: Container[str]
) -> list[Rule]:
    """Each key is a contig, a sample, a sex or ``*``. Contigs win, as they do in a table."""
    rules: list[Rule] = []
    for key, copies in ploidy.items():
        name = str(key)
        if _is_pool(copies):
            copies = POOL
        elif not isinstance(copies, Integral) or not 0 <= copies <= MOST_PLOIDY:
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


def _preset(build: Build, reference: Reference) -> list[Rule]:
    xs, ys, mitochondria = build.find_contigs(reference)
    rules = [Rule(name, *_WHOLE, ANY, POOL) for name in mitochondria]
    rules += [Rule(name, *_WHOLE, "M", 1) for name in xs + ys]
    rules += [Rule(name, *_WHOLE, "F", 0) for name in ys]
    return rules + [Rule(name, *span, "M", 2) for name in xs for span in build.pseudoautosomal]


def read_rules(path: StrPath) -> list[Rule]:
    """The columns of ``bcftools call --ploidy-file``. Rules for every contig go first."""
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
            is_pool = _is_pool(row.cells[4])
            count = POOL if is_pool else table.count(row, 4)
            if not (is_pool or 0 <= count <= MOST_PLOIDY) or last < first:
                problem = (
                    f"ploidy is from 0 to {MOST_PLOIDY}, and a region cannot end before it starts"
                )
                raise table.error(row.line, None, problem)
            rules.append(
                Rule(contig, max(min(first, _WHOLE[1]), 1), min(last, _WHOLE[1]), who, count)
            )
    return _general_first(rules)
