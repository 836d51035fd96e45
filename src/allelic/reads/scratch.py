"""The run's temporary folder, which takes the copies and indexes that its inputs lack."""

import tempfile
from pathlib import Path

from allelic.errors import AllelicError

_TRIAL_BYTES = 1 << 20  # a disk with less room than this is as good as full


def check_room(scratch: Path) -> None:
    """After a failure, see whether a full folder is to blame: htslib does not say."""
    try:
        with tempfile.TemporaryFile(dir=scratch) as trial:
            trial.write(bytes(_TRIAL_BYTES))
    except OSError as error:
        raise AllelicError(
            f"cannot write in {scratch.parent}: {error.strerror}; set TMPDIR to a folder with room"
        ) from error
