import pytest

from allelic.cli import main


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture
def command(capsys):
    """Runs ``allelic freq`` and returns its exit code, output and messages."""

    def command(*words):
        code = main(["freq", *map(str, words)])
        return code, *capsys.readouterr()

    return command
