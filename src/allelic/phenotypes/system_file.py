"""Reads a dominance system from TOML. The built-in systems are files of the same format."""

import math
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import combinations_with_replacement, filterfalse, pairwise, product
from pathlib import Path
from typing import Any

from allelic.errors import AllelicError
from allelic.files.output import StrPath
from allelic.phenotypes.labels import Vocabulary, plain
from allelic.phenotypes.system import MAX_ALLELES, MAX_GENOTYPES, Locus, System

FORMAT = 1
MAX_BYTES = 1 << 20
_BUILT_IN = Path(__file__).with_name("systems")
_LOCUS_KEYS = ("name", "alleles", "dominance", "null", "phenotypes", "partial", "aliases")
_SYSTEM_KEYS = ("format", "name", "loci", "linked", "x_linked", "simpler")
_OTHER_NAMES = {"aborh": "aborhd", "abowithrhd": "aborhd", "mns": "mnss", "rhhaplotypes": "rh"}

Pair = tuple[int, int]


def built_in_systems() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def built_in_path(name: StrPath) -> Path | None:
    wanted = re.sub(r"[-+_ ]", "", os.fspath(name).lower())
    for known in built_in_systems():
        if known.replace("-", "") == _OTHER_NAMES.get(wanted, wanted):
            return _BUILT_IN / f"{known}.toml"
    return None


def system_path(name: StrPath) -> Path:
    """The file of a built-in system's name, or else the path itself."""
    if not (path := built_in_path(name) or Path(name)).exists():
        choices = ", ".join(built_in_systems())
        raise AllelicError(f"{name} is neither a file nor a built-in system ({choices})")
    return path


def load_system(name: StrPath | System) -> System:
    """A built-in system by its name, or the system in a TOML file."""
    if isinstance(name, System):
        return name
    path = system_path(name)
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    try:
        if len(content) > MAX_BYTES:
            raise AllelicError(f"a system file is limited to {MAX_BYTES:,} bytes")
        table = _keys(tomllib.loads("\n".join(content.decode("utf-8-sig").splitlines())))
        if (version := table.get("format", FORMAT)) not in (FORMAT, str(FORMAT)):
            raise AllelicError(f"format {version} is unknown to this allelic, which reads {FORMAT}")
        system = _system(table, path.stem)
        is_part = path.parent == _BUILT_IN and path.stem in ("abo", "rhd")
        return replace(system, wider=load_system("abo-rhd")) if is_part else system
    except UnicodeError as error:
        raise AllelicError(f"{name} is not UTF-8 text, as TOML must be; save it so") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = 'put names in straight quotes, as in "A+" = ["A/A"]'
        if path.suffix.lower() != ".toml":
            hint = "name the system first, as in: allelic freq abo TABLE"
        raise AllelicError(f"{name} is not a system in TOML: {error}; {hint}") from error
    except AllelicError as error:
        raise AllelicError(f"{name}: {error}") from error


def codominant(system: System) -> System:
    """The system as genotyping shows it."""
    loci = (_locus({"name": locus.name, "alleles": list(locus.alleles)}) for locus in system.loci)
    return System(system.name, tuple(loci), system.linked, system.x_linked)


def _system(table: dict[str, Any], default_name: str) -> System:
    name = str(table.get("name", default_name))
    if "loci" in table:
        _check_keys(table, _SYSTEM_KEYS)
        if not isinstance(table["loci"], list) or not table["loci"]:
            raise AllelicError("write each locus under [[loci]]")
        described = [_keys(locus) for locus in table["loci"]]
        for locus in described:
            _check_keys(locus, _LOCUS_KEYS)
    else:
        _check_keys(table, _SYSTEM_KEYS + _LOCUS_KEYS)
        described = [table | {"name": name}]
    if len(described) > 1 and "linked" not in table:
        raise AllelicError("say linked = true for haplotypes, or linked = false, above [[loci]]")
    linked, x_linked = _flag(table, "linked"), _flag(table, "x_linked")
    _check_size([len(_alleles(locus)) for locus in described], linked=linked)
    simpler = _system(_keys(table["simpler"]), name) if "simpler" in table else None
    system = System(name, tuple(map(_locus, described)), linked, x_linked, simpler)
    _check_distinct(system.alleles, "allele")
    _check_distinct(map(system.label, system.phenotypes), "phenotype")
    if simpler:
        known = Vocabulary(system).recognises
        for label in filterfalse(known, map(simpler.label, simpler.phenotypes)):
            raise AllelicError(f"[simpler] has the phenotype {label}, which the system lacks")
    return system


def _check_size(sizes: list[int], *, linked: bool) -> None:
    blocks = [math.prod(sizes)] if linked else sizes
    if sum(blocks) > MAX_ALLELES:
        raise AllelicError(f"it has more alleles or haplotypes than the limit of {MAX_ALLELES}")
    if math.prod(size * (size + 1) // 2 for size in blocks) > MAX_GENOTYPES:
        raise AllelicError(f"it has over {MAX_GENOTYPES:,} genotypes; fit unlinked loci one by one")


def _alleles(table: dict[str, Any]) -> list[str]:
    alleles = _names(table.get("alleles", []), "alleles")
    alleles += [name for name in _names(table.get("null", []), "null") if name not in alleles]
    if len(alleles) < 2:
        raise AllelicError('a locus needs two alleles or more, as in alleles = ["A", "a"]')
    if odd := [name for name in alleles if name == "*" or re.search(r"[/>\n\t]", name)]:
        raise AllelicError(f"{odd[0]!r} cannot name an allele: / > and * describe genotypes")
    _check_distinct(alleles, "allele")
    return alleles


def _locus(table: dict[str, Any]) -> Locus:
    alleles = _alleles(table)
    if "phenotypes" in table and table.keys() & {"dominance", "null"}:
        raise AllelicError("give either phenotypes, or dominance and null, but not both")
    shown = _listed(table, alleles) if "phenotypes" in table else _derived(table, alleles)
    phenotypes = list(dict.fromkeys(shown.values()))
    if len(phenotypes) < 2:
        raise AllelicError("a locus needs two phenotypes or more")
    labels = {name: frozenset([index]) for index, name in enumerate(phenotypes)}
    for name, members in _lists(table, "partial").items():
        meant = [_look_up(labels, member, "a phenotype") for member in members]
        _add(labels, name, frozenset().union(*meant))
    for name, aliases in _lists(table, "aliases").items():
        for alias in aliases:
            _add(labels, alias, _look_up(labels, name, "a phenotype"))
    spellings: dict[str, frozenset[int]] = {}
    for name, meaning in labels.items():
        _add(spellings, plain(name), meaning)
    genotypes: dict[str, list[Pair]] = {}
    for pair, name in shown.items():
        genotypes.setdefault(name, []).append(pair)
    for name, pairs in genotypes.items():
        if len(pairs) == 1:  # a phenotype of one genotype also goes by that genotype
            for first, second in (pairs[0], pairs[0][::-1]):
                labels.setdefault(f"{alleles[first]}/{alleles[second]}", labels[name])
    indices = range(len(alleles))
    shows = tuple(tuple(min(labels[shown[_pair(i, j)]]) for j in indices) for i in indices)
    return Locus(str(table.get("name", "")), tuple(alleles), tuple(phenotypes), shows, labels)


def _listed(table: dict[str, Any], alleles: list[str]) -> dict[Pair, str]:
    """Each genotype's phenotype, from lists such as ``["A/A", "A/O"]`` or ``["D/*"]``."""
    matching = {name: [index] for index, name in enumerate(alleles)}
    matching["*"] = list(range(len(alleles)))
    shown: dict[Pair, str] = {}
    for name, genotypes in _lists(table, "phenotypes").items():
        for genotype in genotypes:
            parts = [part.strip() for part in genotype.split("/" if "/" in genotype else None)]
            parts = list(genotype) if len(parts) == 1 else parts
            if len(parts) != 2:
                raise AllelicError(f"{genotype!r} is not a genotype; write two alleles, as in A/O")
            for i, j in product(*(_look_up(matching, part, "an allele") for part in parts)):
                if (other := shown.setdefault(_pair(i, j), name)) != name:
                    raise AllelicError(
                        f"{alleles[i]}/{alleles[j]} shows both {other} and {name}; "
                        "a class of partly typed people belongs under [partial]"
                    )
    for i, j in combinations_with_replacement(range(len(alleles)), 2):
        if (i, j) not in shown:
            raise AllelicError(f"no phenotype lists the genotype {alleles[i]}/{alleles[j]}")
    return shown


def _derived(table: dict[str, Any], alleles: list[str]) -> dict[Pair, str]:
    """Each genotype's phenotype, named by the alleles that are not masked."""
    places = {name: index for index, name in enumerate(alleles)}
    null = [places[name] for name in _names(table.get("null", []), "null")]
    masks = {(i, j) for i in places.values() for j in null if i not in null}
    for series in _names(table.get("dominance", []), "dominance"):
        order = [_look_up(places, name.strip(), "an allele") for name in series.split(">")]
        if len(order) < 2:
            raise AllelicError(f'write dominance as a series, such as "A > a", not {series!r}')
        masks |= set(pairwise(order))
    for middle, top, bottom in product(places.values(), repeat=3):
        if (top, middle) in masks and (middle, bottom) in masks:
            masks.add((top, bottom))
    if circular := [alleles[i] for i, j in sorted(masks) if i == j]:
        raise AllelicError(f"dominance runs in a circle through {circular[0]}")
    shown = {}
    for i, j in combinations_with_replacement(places.values(), 2):
        seen = (
            [null[0]]
            if {i, j} <= set(null)
            else [a for a, b in ((i, j), (j, i)) if (b, a) not in masks]
        )
        shown[i, j] = "/".join(alleles[index] for index in dict.fromkeys(seen))
    return shown


def _pair(first: int, second: int) -> Pair:
    return min(first, second), max(first, second)


def _add(labels: dict[str, frozenset[int]], name: str, meaning: frozenset[int]) -> None:
    if not plain(name):
        raise AllelicError("a phenotype's name needs a letter, a digit or a sign")
    if labels.setdefault(name, meaning) != meaning:
        raise AllelicError(f"{name!r} names two different phenotypes")


def _look_up(known: Mapping[str, Any], name: str, kind: str) -> Any:
    if name not in known:
        raise AllelicError(f"{name!r} is not {kind} here ({', '.join(list(known)[:12])})")
    return known[name]


def _keys(table: object) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise AllelicError(f"expected a [section] with keys, and found {table!r}")
    keyed = {re.sub("[- ]", "_", key.lower()): value for key, value in table.items()}
    if len(keyed) < len(table):
        raise AllelicError("a key is given twice, in different spellings")
    return keyed


def _check_keys(table: dict[str, Any], allowed: tuple[str, ...]) -> None:
    for key in table:
        if key in _SYSTEM_KEYS and key not in allowed:
            raise AllelicError(f"move {key} to the top of the file, above the first [section]")
        _look_up(dict.fromkeys(allowed), key, "a key")


def _check_distinct(names: Iterable[str], kind: str) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise AllelicError(f"the {kind} {name} is named twice")
        seen.add(name)


def _flag(table: dict[str, Any], key: str) -> bool:
    written = str(table.get(key, False)).lower()
    if written not in ("true", "yes", "false", "no"):
        raise AllelicError(f"{key} must be true or false")
    return written in ("true", "yes")


def _names(value: object, key: str) -> list[str]:
    """A list of names, or one string of them with commas between."""
    items = value.split(",") if isinstance(value, str) else value
    items = items if isinstance(items, list) else [items]
    if not all(type(item) in (str, int) and str(item).strip() for item in items):
        raise AllelicError(f'{key} must be a list of names in quotes, such as ["A", "B"]')
    return [str(item).strip() for item in items]


def _lists(table: dict[str, Any], key: str) -> dict[str, list[str]]:
    section = table.get(key, {})
    if not isinstance(section, dict):
        raise AllelicError(f"write {key} as a section, under [{key}]")
    if misplaced := section.keys() & {"format", "linked", "x_linked", "alleles", "dominance"}:
        raise AllelicError(f"move {min(misplaced)} above [{key}]")
    lists = {name.strip(): _names(value, f"{key}.{name}") for name, value in section.items()}
    if empty := [name for name, items in lists.items() if not items]:
        raise AllelicError(f"{key}.{empty[0]} is an empty list")
    return lists
