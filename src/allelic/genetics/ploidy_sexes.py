"""Each sample's sex: one for all, a dict, a table or a PED file."""

import re
from collections.abc import Mapping, Sequence

from allelic.errors import AllelicError, UsageError
from allelic.files.output import StrPath

# A sex for everyone, or a table's path; or a sex for each sample.
SexChoice = StrPath | Mapping[str, str | int]

_SEXES = {"m": "M", "male": "M", "1": "M", "xy": "M", "f": "F", "female": "F", "2": "F", "xx": "F"}
_AS_FLOAT = re.compile(r"(?<=\d)([.,]0+)?(e\+00)?$")  # as pandas and spreadsheets write numbers


def sex_of(text: str) -> str | None:
    return _SEXES.get(_AS_FLOAT.sub("", text.lower()))


def read_sexes(sexes: SexChoice, samples: Sequence[str]) -> dict[str, str]:
    """``M`` or ``F`` for every sample."""
    if isinstance(sexes, Mapping):
        given = {sample: sex_of(str(sexes.get(sample))) or "" for sample in samples}
        for sample in (sample for sample in samples if not given[sample]):
            raise UsageError(f"`sex` does not give M or F for {sample}")
        return given
    if sex := sex_of(str(sexes)):
        return dict.fromkeys(samples, sex)
    from allelic.genetics.people import read_people

    found: dict[str, str] = {}
    wanted = set(samples)
    for row in (row for row in read_people(sexes, samples) if row.name in wanted):
        where = f"{sexes}, line {row.line}"
        if not (sex := sex_of(row.sex)):
            raise AllelicError(f"{where}: the sex of {row.name}, {row.sex!r}, is not M or F")
        if found.setdefault(row.name, sex) != sex:
            raise AllelicError(f"{where}: {row.name} is listed with both sexes")
    for sample in (sample for sample in samples if sample not in found):
        raise AllelicError(f"{sexes} gives no sex for {sample}")
    return found
