"""A set of spectra with their ids and other columns."""

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from wavepick.engine.errors import DataError
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.utils.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Spectra:
    """Spectra on one axis, with their ids and other columns.

    Attributes:
        name: The name of the source, for messages.
        ids: One id per spectrum.
        axis: The wavelengths or descriptor names.
        values: Shape (spectrum count, len(axis)), all finite.
        columns: Every other column as text, by header.
        value_unit: The measured quantity, or empty if unknown.
        group_column: The column that identifies replicate scans of one sample, if known.
        notes: What the reader omitted or inferred.
        empty_wavelengths: Wavelengths that have no values in the file and are not on the axis.
        skipped: (id, reason) for each input spectrum that the reader omitted.
    """

    name: str
    ids: tuple[str, ...]
    axis: Axis
    values: FloatArray
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    value_unit: str = ""
    group_column: str | None = None
    notes: tuple[str, ...] = ()
    empty_wavelengths: tuple[str, ...] = ()
    skipped: tuple[tuple[str, str], ...] = ()

    def __len__(self) -> int:
        return len(self.ids)

    @classmethod
    def from_arrays(
        cls,
        values: ArrayLike,
        wavelengths: ArrayLike | None = None,
        columns: Mapping[str, ArrayLike] | None = None,
        ids: Sequence[str] | None = None,
        name: str = "data",
    ) -> Self:
        """Return spectra built from arrays, with the columns sorted by wavelength.

        Args:
            values: Shape (spectrum count, wavelength count).
            wavelengths: The position of each column. Default: 0, 1, 2 and so on.
            columns: Other columns by header, each with one value per spectrum.
            ids: One id per spectrum. Default: 1, 2, 3 and so on.
            name: The name of the data in messages.
        """
        matrix = np.atleast_2d(np.asarray(values, dtype=np.float64))
        positions = np.asarray(
            range(matrix.shape[1]) if wavelengths is None else wavelengths, dtype=np.float64
        )
        if matrix.ndim != 2 or positions.shape != matrix.shape[1:] or not matrix.size:
            raise DataError(
                f"{name}: {positions.size} wavelengths for values of shape {matrix.shape}.",
                hint="Give one row per spectrum and one column per wavelength.",
            )
        order = np.argsort(positions, kind="stable")
        if not np.isfinite(positions).all() or (np.diff(positions[order]) == 0).any():
            raise DataError(
                f"{name}: wavelengths are missing or repeated.", hint="Give each one once."
            )
        if not np.isfinite(matrix).all():
            row, column = np.argwhere(~np.isfinite(matrix))[0]
            raise DataError(
                f"{name}, row {row + 1}, column {column + 1}: {matrix[row, column]} is not a "
                "finite number.",
                hint="Correct it or remove the row.",
            )
        text_columns = {
            key: tuple(map(str, np.ravel(cells).tolist())) for key, cells in (columns or {}).items()
        }
        row_ids = tuple(map(str, range(1, len(matrix) + 1) if ids is None else ids))
        for key, cells in {**text_columns, "ids": row_ids}.items():
            if len(cells) != len(matrix):
                raise DataError(
                    f"{name}: {key!r} has {len(cells)} values for {len(matrix)} spectra.",
                    hint="Give one value per spectrum.",
                )
        labels = tuple(
            np.format_float_positional(position, trim="-") for position in positions[order]
        )
        sorted_values = np.ascontiguousarray(matrix[:, order])
        return cls(name, row_ids, Axis(labels, positions[order]), sorted_values, text_columns)

    def resolve_column_name(self, name: str) -> str:
        """Return the header that equals `name`, ignoring case if there is no exact match."""
        headers = ["id", *self.columns]
        if name in headers:
            return name
        matches = [key for key in headers if key.casefold() == name.strip().casefold()]
        if len(matches) == 1:
            return matches[0]
        choices = ", ".join(map(repr, matches or headers[:20]))
        raise DataError(f"{self.name} has no column {name!r}.", hint=f"Choose one of {choices}.")

    def get_column(self, name: str) -> tuple[str, ...]:
        """Return the cells of the column `name` as text. `id` gives the ids."""
        return self.columns.get(self.resolve_column_name(name), self.ids)

    def reference(self, name: str) -> FloatArray:
        """Return the column `name` as numbers, with NaN for empty cells and text like `<0.05`."""
        return np.array([_parse_number(cell) for cell in self.get_column(name)], dtype=np.float64)

    def take(self, rows: IntArray | Sequence[int]) -> Self:
        """Return the spectra at the indices `rows`."""
        rows = np.asarray(rows, dtype=np.int64)
        return replace(
            self,
            ids=tuple(self.ids[row] for row in rows),
            values=self.values[rows],
            columns={key: tuple(cells[row] for row in rows) for key, cells in self.columns.items()},
        )

    def compute_sha256(self) -> str:
        """Return a hash of the content that is independent of the file's name and dialect."""
        digest = hashlib.sha256(json.dumps([self.ids, self.axis.labels, self.columns]).encode())
        digest.update(np.ascontiguousarray(self.values, dtype="<f8").data)
        return digest.hexdigest()


def _parse_number(cell: str) -> float:
    try:
        value = float(cell)
    except ValueError:
        return math.nan
    return value if math.isfinite(value) and "_" not in cell else math.nan
