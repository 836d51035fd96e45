import os
import subprocess
import sys
from pathlib import Path


def test_mutants_end_in_a_result_or_a_clear_error_with_bounds_checked(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "tests.reads.fuzz", tmp_path, "0", "60"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "odd_alignments result" in done.stdout
    assert "fixed_fields refused" in done.stdout
