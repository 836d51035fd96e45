import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

DATA = Path(os.environ.get("ALLELIC_DATA", Path(__file__).parents[2] / "shared" / "data"))


def unavailable(reason):
    """Skip, unless the run has promised to provide everything."""
    if os.environ.get("ALLELIC_NO_SKIPS"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which is not part of the repository."""
    if not DATA.is_dir():
        unavailable("needs the real data sets: set ALLELIC_DATA")
    return DATA


@pytest.fixture(scope="session")
def program():
    """Finds another program, such as bcftools, on the PATH."""
    return lambda name: shutil.which(name) or unavailable(f"needs {name} on the PATH")
