"""Protection of input files from being overwritten by results."""

from collections.abc import Iterable
from pathlib import Path

from wavepick.engine.errors import FileError
from wavepick.engine.utils.files import is_same_file


def check_not_input(output_path: Path, input_paths: Iterable[str | Path]) -> None:
    """Raise FileError if `output_path` is one of `input_paths`, under any name or link."""
    if any(is_same_file(output_path, Path(path).expanduser()) for path in input_paths):
        raise FileError(
            f"{output_path} is an input or another output of this operation.",
            hint="Name another file.",
        )
