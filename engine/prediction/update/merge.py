"""Merging new spectra into the data of a previous fit."""

from collections import Counter
from dataclasses import replace

import numpy as np

from wavepick.engine.errors import DataError
from wavepick.engine.models.fit_result import Fit
from wavepick.engine.prediction.applicability_domain import DuplicateSpectrumIndex
from wavepick.engine.spectra.combine import concatenate
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.sample_ids import deduplicate_ids, normalize_id
from wavepick.engine.utils.formatting import format_count, format_list


def check_refittable(fit: Fit) -> None:
    """Raise DataError if `fit` is a transferred fit, which lacks its calibration set."""
    if fit.source:
        raise DataError(
            f"This fit was transferred to {fit.data.name}, and its calibration is another "
            "instrument's.",
            hint="Fit the original again and transfer that, or fit the new data alone.",
        )


def extended(old: Fit, new: Spectra) -> Spectra:
    """Return the rows of `old` followed by those of `new`.

    Args:
        old: The previous fit.
        new: The spectra to add, with their references. A row that `old` already has, with the same
            id, is not repeated, but its reference values replace the old ones.
    """
    check_refittable(old)
    for name in old.settings.y:
        new.get_column(name)
    combined = concatenate([old.data, new])
    old_row_count = len(old.data)
    ids = list(combined.ids)
    columns = {name: list(cells) for name, cells in combined.columns.items()}
    same_spectrum_rows = (
        DuplicateSpectrumIndex(combined.values[:old_row_count])
        .find_rows(combined.values[old_row_count:])
        .tolist()
    )
    rows_by_id = {name: row for row, name in enumerate(old.data.ids)}
    retained_rows = list(range(old_row_count))
    renamed_ids = []
    corrected_ids = []
    copy_descriptions = []
    for row, same_spectrum_row in enumerate(same_spectrum_rows, old_row_count):
        same_id_row = rows_by_id.get(ids[row], rows_by_id.get(f"{new.name}:{ids[row]}"))
        if (
            same_spectrum_row >= 0
            and (
                duplicate_row := _find_duplicate_row(
                    combined, same_spectrum_row, same_id_row, ids[row]
                )
            )
            is not None
        ):
            for name in old.settings.y:
                cells = columns[combined.resolve_column_name(name)]
                if cells[row] and not _is_same_value(cells[row], cells[duplicate_row]):
                    cells[duplicate_row] = cells[row]
                    corrected_ids.append(ids[duplicate_row])
            continue
        retained_rows.append(row)
        if same_spectrum_row >= 0:
            copy_descriptions.append(f"{ids[row]} as {ids[same_spectrum_row]}")
        if ids[row] in rows_by_id:  # an old exclusion must not match a new sample
            renamed_ids.append(ids[row])
            ids[row] = f"{new.name}:{ids[row]}"
    added_count = len(retained_rows) - old_row_count
    if not added_count and not corrected_ids:
        raise DataError(
            f"{new.name} holds nothing that the fit lacks.", hint="Name the new samples' file."
        )
    notes = [f"{new.name} adds {format_count(added_count, 'row')} to the fit's {old_row_count:,}."]
    if duplicate_count := len(combined) - len(retained_rows):
        notes.append(
            f"Taken once, as the fit had them already: {format_count(duplicate_count, 'row')}."
        )
    if corrected_ids:
        notes.append(f"{new.name} changes the reference of {format_list(corrected_ids, 5)}.")
    if copy_descriptions:
        notes.append(
            "Added under another id, though the fit has the same spectrum: "
            f"{format_list(copy_descriptions, 5)}."
        )
    if renamed_ids:
        notes.append(
            f"New ids that were taken now start with {new.name}: {format_list(renamed_ids, 5)}."
        )
    merged = replace(
        combined,
        name=f"{old.data.name} + {new.name}",
        ids=tuple(ids),
        columns={name: tuple(cells) for name, cells in columns.items()},
        notes=(*combined.notes, *notes),
    )
    return deduplicate_ids(merged.take(retained_rows), Counter())


def _find_duplicate_row(
    combined: Spectra, same_spectrum_row: int, same_id_row: int | None, sample_id: str
) -> int | None:
    """Return the old row with this spectrum and `sample_id`, ignoring an update's id prefix."""
    if same_id_row is not None and np.array_equal(
        combined.values[same_id_row], combined.values[same_spectrum_row]
    ):
        return same_id_row
    old_id = combined.ids[same_spectrum_row]
    id_variants = [
        old_id,
        *(old_id[index + 1 :] for index, character in enumerate(old_id) if character == ":"),
    ]
    return same_spectrum_row if normalize_id(sample_id) in map(normalize_id, id_variants) else None


def _is_same_value(first: str, second: str) -> bool:
    try:
        return bool(np.isclose(float(first), float(second), rtol=1e-9, atol=0))
    except ValueError:  # class names
        return first.casefold() == second.casefold()
