"""Read groups: whose reads they hold, and which error profile each one follows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from allelic.jit.compiled import Array
from allelic.reads.headers import Header
from allelic.reads.records import NO_SAMPLE, text_hash


class ReadGroup(NamedTuple):
    file: int
    name: str  # its ID; empty in a file that declares no group
    sample: int


def read_groups(
    header: Header, file: int, unnamed: str, samples: dict[str, int]
) -> list[ReadGroup]:
    """A file's groups. Their samples are added to ``samples``, as ``unnamed`` if they lack SM."""
    named = set(filter(None, header.groups.values()))
    default = named.pop() if len(named) == 1 else unnamed
    return [
        ReadGroup(file, name, samples.setdefault(sample or default, len(samples)))
        for name, sample in (header.groups or {"": ""}).items()
    ]


def group_lookup(groups: Sequence[ReadGroup], profiles: Sequence[int]) -> tuple[Array, Array]:
    """The last two fields of the ``Layout`` of a file with these groups."""
    owners = [(group.sample, profile) for group, profile in zip(groups, profiles, strict=True)]
    if len(set(owners)) == 1:  # so that no time goes on finding each read's tag
        return np.empty(0, np.int64), np.array(owners[:1])
    stray = owners[0] if len({sample for sample, _ in owners}) == 1 else (NO_SAMPLE, 0)
    hashes = [text_hash(group.name.encode(errors="surrogateescape")) for group in groups]
    return np.array(hashes), np.array([*owners, stray])
