"""The JSON files that users store and bring back, each with its format and version."""

import json
from pathlib import Path
from typing import Any

from allelic.errors import AllelicError
from allelic.files.output import StrPath


def read_stored(path: StrPath, *, form: str, newest: int, command: str, most_bytes: int) -> Any:
    """A model's content, if it has that format and a version that this release knows."""
    with Path(path).open("rb") as file:
        text = file.read(min(Path(path).stat().st_size or most_bytes, most_bytes) + 1)
    if len(text) > most_bytes:
        raise AllelicError(f"{path} is past the limit of {most_bytes >> 20:,} MB for a model")
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise AllelicError(f"{path} is not a saved model, or is damaged: it is not JSON") from error
    if not isinstance(content, dict) or content.get("format") != form:
        raise AllelicError(f"{path} is not a model saved by allelic {command}")
    if (version := content.get("version")) not in range(1, newest + 1):
        raise AllelicError(
            f"{path} has format version {version!r:.20}, and this release reads up to {newest}; "
            "upgrade allelic"
        )
    return content
