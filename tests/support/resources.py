"""Data files and executables that tests need from outside the repository."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED_DATA_DIRECTORY = ROOT.parent / "shared" / "data"


def require_shared_file(relative_path):
    """Return the path of a file in SHARED_DATA_DIRECTORY. Skip the test if it is missing."""
    path = SHARED_DATA_DIRECTORY / relative_path
    if not path.exists():
        pytest.skip(f"needs ../shared/data/{relative_path}")
    return path


def require_executable(name):
    path = shutil.which(name)
    if path is None:
        pytest.skip(f"needs {name}")
    return path


IS_THOROUGH = os.environ.get("WAVEPICK_THOROUGH") == "1"
skip_unless_thorough = pytest.mark.skipif(not IS_THOROUGH, reason="slow: set WAVEPICK_THOROUGH=1")
