"""Steps shared by readers: sorting the axis, recording omissions and resolving names."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wavepick.engine.errors import DataError, SettingsError
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.quoting import format_quoted_list
from wavepick.engine.utils.arrays import FloatArray, IntArray


def format_position(value: float) -> str:
    """Return the shortest decimal text of `value`, without an exponent or a trailing `.0`."""
    text = repr(value + 0.0)  # adding zero turns -0.0 into 0.0
    return np.format_float_positional(value, trim="-") if "e" in text else text.removesuffix(".0")


def build_sorted_axis(name: str, positions: FloatArray, unit: str) -> tuple[Axis, IntArray]:
    """Return the ascending axis, and the indices that sort `positions`."""
    if not np.isfinite(positions).all():
        raise DataError(
            f"{name}: a wavelength is not a finite number.", hint="Export the file again."
        )
    order = np.argsort(positions, kind="stable")
    sorted_positions = positions[order]
    labels = tuple(map(format_position, sorted_positions.tolist()))
    duplicates = np.flatnonzero(sorted_positions[1:] == sorted_positions[:-1])
    if duplicates.size:
        raise DataError(
            f"{name}: the wavelength {labels[duplicates[0]]} is given twice.",
            hint="Remove one, or export the wavelengths with more digits.",
        )
    return Axis(labels, sorted_positions, unit), order


def take_columns(values: FloatArray, order: IntArray) -> FloatArray:
    """Return `values[:, order]`, without a copy if `order` is the identity."""
    if np.array_equal(order, np.arange(values.shape[1])):
        return np.ascontiguousarray(values)
    return values.take(order, axis=1)


def record_empty_wavelengths(spectra: Spectra, positions: FloatArray) -> Spectra:
    """Return `spectra` with the empty wavelengths `positions` recorded and noted."""
    if not len(positions):
        return spectra
    labels = tuple(map(format_position, np.sort(positions).tolist()))
    note = f"{spectra.name} has no values at {format_quoted_list(labels)}: left out."
    return replace(spectra, empty_wavelengths=labels, notes=(*spectra.notes, note))


def record_skipped_spectra(spectra: Spectra, skipped: Sequence[tuple[str, str]]) -> Spectra:
    """Add the (id, reason) of spectra that were left out, and a note that names them."""
    if not skipped:
        return spectra
    spectrum_count = "1 spectrum" if len(skipped) == 1 else f"{len(skipped):,} spectra"
    names = format_quoted_list(name for name, _ in skipped)
    note = f"Left out {spectrum_count}: {names}. {skipped[0][1]}"
    return replace(spectra, skipped=(*spectra.skipped, *skipped), notes=(*spectra.notes, note))


def find_name_index(names: Sequence[str], requested: str) -> int | None:
    """Return the index of `requested` in `names`, ignoring case if there is no exact match."""
    if requested in names:
        return names.index(requested)
    for index, name in enumerate(names):
        if name.lower() == requested.lower():
            return index
    return None


def resolve_choice(
    name: str, setting: str, options: ReadOptions, choices: Sequence[str]
) -> int | None:
    """Return the index in `choices` that the option `setting` selects, or None if it is unset.

    The option's value is a name or a one-based number.
    """
    requested: str | None = getattr(options, setting)
    if requested is None:
        return None
    if (index := find_name_index(choices, requested)) is not None:
        return index
    if requested.isdecimal() and len(requested) < 10 and 1 <= int(requested) <= len(choices):
        return int(requested) - 1
    raise SettingsError(
        f"not found in {name}.",
        setting,
        value=requested,
        hint=f"Choose from {format_quoted_list(choices)}.",
    )


def deduplicate_headers(headers: Sequence[str]) -> list[str]:
    """Return unique headers: `fat`, `fat` become `fat`, `fat (2)`. `id` is reserved."""
    header_counts = {"id": 1}
    unique_headers = []
    for header in headers:
        name = header
        while name.casefold() in header_counts:
            header_counts[header.casefold()] += 1
            name = f"{header} ({header_counts[header.casefold()]})"
        header_counts[name.casefold()] = 1
        unique_headers.append(name)
    return unique_headers
