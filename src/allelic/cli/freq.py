"""Estimate allele frequencies from phenotypes, or from the genotype likelihoods in a VCF or BCF.

Name a system, then give counts such as A=186 or a table with a row per population or per person.
Built in: abo, a1a2bo, abo-rhd, mn, mnss, rhd, rh, kell, duffy, kidd, xg. A TOML file describes
any other.
"""

import argparse
import re
import sys
import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from allelic.cli import with_flags
from allelic.errors import UsageError

if TYPE_CHECKING:
    from allelic.phenotypes.study import Study

EXAMPLE = """\
  allelic freq abo A=1920 B=1627 AB=607 O=1846
  allelic freq abo A=1920 B=1627 AB=607 O=1846 --method all --start A=0.4,B=0.4 --trace
  allelic freq abo populations.csv -o frequencies.csv --json fit.json --report report.html
  allelic freq rh kell duffy donors.csv --avoid c,K,Fya --find 4
  allelic freq cohort.vcf.gz --groups populations.tsv -o frequencies.tsv"""

_MOST_PROBLEMS = 50
_OUTPUTS = ("output", "json", "pairs")
_NOT_FOR_DONORS = {
    "pairs",
    "bootstrap",
    "seed",
    "full",
    "method",
    "start",
    "tolerance",
    "trace",
    "at",
}
_VALUE_THEN_NAME = re.compile(r"(\S*[\d%])[,;]?\s+(.+)|([^\s;]*[\d%])[,;](.+)|(\S+)\s+(.+)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.argument_default = argparse.SUPPRESS  # the library has the defaults
    add = parser.add_argument
    add("source", metavar="SYSTEM|VCF", help="a built-in system, a TOML file, or a variant file")
    add("data", nargs="*", metavar="PHENOTYPE=COUNT|TABLE", help="counts, or CSV, TSV or xlsx")
    add("-o", "--output", metavar="FILE", help="write a table: CSV for .csv, else TSV; - to print")

    add = _group(parser, "answers from phenotypes")
    add("--json", metavar="FILE", help="write every answer, an object per population")
    add("--report", metavar="FILE", help="write an HTML report")
    add("--pairs", metavar="FILE", help="write a table of the tests between each two populations")
    add("--level", type=float, help="of the intervals (default 0.95)")
    add("--bootstrap", type=int, metavar="N", help="replicates for small counts (default 999)")
    add("--seed", type=int, help="of the bootstrap (default 1)")
    add("--brief", action="store_false", dest="full", help="no intervals, bootstrap or inbreeding")
    add("--full", action="store_true", help="all answers, even for over 1,000 populations")

    add = _group(parser, "compatible donors: name one system or more, each before its data")
    add("--avoid", action="append", metavar="c,K,Fya", help="the antigens that a donor must lack")
    add("--find", type=int, metavar="N", help="how many such units are needed (default 1)")

    add = _group(parser, "reading phenotypes")
    add("-n", "--sample-size", type=float, metavar="N", help="how many people percentages are of")
    add("--units", choices=["counts", "percent"], help="where the numbers leave it in doubt")
    add("--by", metavar="COLUMN", help="the column that names the populations")
    several = partial(add, action="append", metavar="COLUMN")
    several("--column", dest="columns", help="a column of phenotypes, or one of two of alleles")
    several("--count-column", dest="count_columns", help="a column of counts, whatever its name")
    add("--per-person", action="store_true", help="each row is one person, whatever numbers it has")
    several("--sheet", dest="sheets", metavar="NAME", help="read this sheet (default: all)")
    several("--treat", metavar="WORD=MEANING", help="what a value counts as: 'Weak D=D+', '?=NA'")
    several("--ignore", metavar="NAME", help="leave out the column, or the rows, with this name")
    add("--skip-bad-rows", action="store_true", help="name such rows and go on, rather than stop")

    add = _group(parser, "methods for phenotypes")
    add("--method", metavar="NAME", help="auto (default), em, newton, nelder-mead or all")
    add("--start", metavar="A=P,B=Q", help="where they start (default: equal frequencies)")
    add(
        "--tolerance",
        type=float,
        metavar="T",
        help="stop at this relative change in log-likelihood",
    )
    add("--trace", action="store_true", help="show every round")
    add("--at", metavar="A=P,B=Q", help="show the log-likelihood, score and information here")

    add = _group(parser, "variant files")
    add("--groups", metavar="FILE", help="a table of samples and their populations")
    add("-t", "--threads", type=int, metavar="N", help="default: all available cores")


def _group(parser: argparse.ArgumentParser, title: str) -> Any:
    return parser.add_argument_group(title, argument_default=argparse.SUPPRESS).add_argument


def run(args: argparse.Namespace) -> None:
    from allelic.frequencies import freq, is_variant_file
    from allelic.phenotypes.report.text import paragraphs

    options = {name: value for name, value in vars(args).items() if name in args.flags}
    source, words = args.source, vars(args).get("data", [])
    if "=" in source and not Path(source).exists():
        raise UsageError(f"name the system first, as in: allelic freq abo {source} ...")
    for name in options.keys() & {"start", "at"}:
        options[name] = _frequencies(options[name])
    if "treat" in options:
        options["treat"] = dict(map(_meaning, options["treat"]))
    if "avoid" in options:
        _run_donors(args, [source, *words], options)
    elif "find" in options:
        raise UsageError("`find` needs the antigens to `avoid`")
    elif is_variant_file(source):
        options.setdefault("output", "-")
        freq(source, *words[:1], **options)
    else:
        study = _study(source, words, options)
        if "-" not in map(options.get, _OUTPUTS):
            _print(paragraphs(study, with_populations=not options.keys() & {"output", "json"}))
        _print_remarks(study, args)


def _run_donors(args: argparse.Namespace, words: list[str], options: dict[str, Any]) -> None:
    from allelic.phenotypes.donors import compatible_donors
    from allelic.phenotypes.job import check_paths
    from allelic.phenotypes.report.donors import section, write_donors
    from allelic.phenotypes.report.text import as_text

    for name in sorted(options.keys() & _NOT_FOR_DONORS):
        raise UsageError(f"`{name}` does not apply with `avoid`")
    files = {name: options.pop(name, None) for name in ("output", "json", "report")}
    check_paths([files["output"]], files["json"], files["report"], words)
    avoid = [name for text in options.pop("avoid") for name in re.findall(r"[^\s,]+", text)]
    asked = {name: options.pop(name) for name in options.keys() & {"find", "level"}}
    studies = {
        system: _study(system, data, options | {"full": False})
        for system, data in _systems(words).items()
    }
    results = compatible_donors(dict(studies.items()), avoid=avoid, **asked)
    write_donors(results, **files)
    if "-" not in files.values():
        _print(as_text(section(found), titled=True) for found in results)
    for study in studies.values():
        _print_remarks(study, args, f"{study.survey.model.system.name}: ")


def _systems(words: list[str]) -> dict[str, list[str]]:
    """Each system and the data after it, from ``rh duffy donors.csv kell K+=90 K-=910``."""
    from allelic.phenotypes.system_file import built_in_path

    found: dict[str, list[str]] = {}
    data: list[str] = []
    for word in words:
        names = word.split(",")
        if found and not all(built_in_path(x) or x.lower().endswith(".toml") for x in names):
            data.append(word)
            continue
        if found.keys() & names:
            raise UsageError(f"{word} is given twice")
        data = [] if data else data  # systems in a row share the table that follows them
        found |= dict.fromkeys(names, data)
    return found


def _study(system: str, words: list[str], options: dict[str, Any]) -> "Study":
    from allelic.frequencies import SkippedRowsWarning, freq

    is_table = len(words) == 1 and ("=" not in words[0] or Path(words[0]).exists())
    with warnings.catch_warnings(action="ignore", category=SkippedRowsWarning):
        data = words[0] if is_table else {"": _pairs(" ".join(words))}
        return cast("Study", freq(system, data, **options))


def _print(paragraphs: Iterable[str]) -> None:
    print("\n\n".join(filter(None, paragraphs)), flush=True)


def _print_remarks(study: "Study", args: argparse.Namespace, lead: str = "") -> None:
    from allelic.phenotypes.report.text import printable

    messages = study.remarks + [f"left out: {line}" for line in study.problems[:_MOST_PROBLEMS]]
    if len(study.problems) > _MOST_PROBLEMS:
        messages.append(f"left out: {len(study.problems) - _MOST_PROBLEMS:,} more rows")
    for message in messages:
        print(f"allelic: {printable(with_flags(lead + message, args))}", file=sys.stderr)


def _pairs(text: str) -> dict[str, str]:
    """Names and values from ``A=1,920 B = 1627`` or ``A=0.4,B=0.4``."""
    name, *parts = re.split(r"\s*=\s*", text.strip().rstrip(",;"))
    if name and not parts:
        raise UsageError(f"cannot read {text!r}: write pairs such as A=186 B=38, or name one table")
    pairs: dict[str, str] = {}
    for index, part in enumerate(parts, 1):
        value, following = part, ""
        if index < len(parts):
            if not (match := _VALUE_THEN_NAME.fullmatch(part)):
                raise UsageError(f"cannot read {name}={part}: write pairs such as A=186 B=38")
            value, following = filter(None, match.groups())
        if name in pairs:
            raise UsageError(f"{name} is given twice")
        pairs[name], name = value, following
    return pairs


def _meaning(text: str) -> tuple[str, str]:
    word, sign, meaning = text.rpartition("=")
    if not sign:
        raise UsageError(f"cannot read {text!r}: write `treat` as in 'Weak D=D+'")
    return word.strip(), meaning.strip()


def _frequencies(text: str) -> dict[str, float]:
    try:
        return {name: float(value) for name, value in _pairs(text).items()}
    except (ValueError, UsageError):
        raise UsageError(f"cannot read {text!r}: write frequencies as in A=0.4,B=0.4") from None
