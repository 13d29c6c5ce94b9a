"""The summary sections on a fit's data, omitted rows and settings."""

from collections.abc import Iterator

from wavepick.engine.models.fit_result import Fit, RowRole
from wavepick.engine.models.model import Model
from wavepick.engine.models.role_keys import ROLE_KEYS
from wavepick.engine.report.document import (
    Block,
    ColumnHeader,
    KeyValue,
    KeyValueBlock,
    Paragraph,
    TableBlock,
)
from wavepick.engine.report.model_table import format_coverage
from wavepick.engine.store.schema import get_stored_attributes
from wavepick.engine.utils.formatting import format_list

_ROLE_LABELS = {
    RowRole.CALIBRATION: "Calibration rows",
    RowRole.TEST: "Test rows",
    RowRole.EXCLUDED: "Excluded rows",
    RowRole.EXCLUDED_TEST: "Excluded test rows",
    RowRole.NO_REFERENCE: "Rows without a reference",
    RowRole.OUT_OF_RANGE: "Rows outside the y range",
}
_OMISSION_REASONS = {
    RowRole.EXCLUDED: "excluded",
    RowRole.EXCLUDED_TEST: "excluded from the test",
    RowRole.NO_REFERENCE: "no reference value",
    RowRole.OUT_OF_RANGE: "outside the y range",
}


def iter_details_blocks(fit: Fit, model: Model) -> Iterator[Block]:
    data = fit.data
    entries = [
        KeyValue("data", "Data", data.name),
        KeyValue("axis", "Axis", data.axis.describe()),
        KeyValue("band", "Band used", model.chain.input_axis.describe()),
        KeyValue("value_unit", "Unit of the values", data.value_unit),
        *(
            KeyValue(f"{ROLE_KEYS[role]}_rows", label, len(fit.get_rows(role)))
            for role, label in _ROLE_LABELS.items()
        ),
        KeyValue("created", "Fitted", fit.created),
        KeyValue("seconds", "Seconds to fit", round(fit.seconds)),
        KeyValue("version", "Version of wavepick", fit.version),
    ]
    yield KeyValueBlock([entry for entry in entries if entry.value])
    yield KeyValueBlock([KeyValue("data_sha256", "Data SHA-256", data.compute_sha256())])
    if omitted_rows := [
        (data.ids[row], _format_omission_reason(fit, int(row)))
        for row in fit.get_rows(*_OMISSION_REASONS)
    ]:
        yield TableBlock(
            "left_out",
            [ColumnHeader("id", "Left out"), ColumnHeader("reason", "Why")],
            omitted_rows,
        )
    searches = [
        (search.size, format_coverage(search), search.fits, search.dropped)
        for search in fit.coverage
        if search.target in model.targets and search.preprocess == model.preprocess
    ]
    if searches:
        labels = {"size": "Size", "search": "Search", "fits": "Fits", "dropped": "Failed min-t"}
        yield TableBlock("coverage", [ColumnHeader(*pair) for pair in labels.items()], searches)
    yield from map(Paragraph, dict.fromkeys([*data.notes, *fit.notes]))


def _format_omission_reason(fit: Fit, row: int) -> str:
    reason = fit.exclusions.get(fit.data.ids[row])
    return _OMISSION_REASONS[RowRole(fit.roles[row])] + (f": {reason}" if reason else "")


def build_settings_block(fit: Fit) -> KeyValueBlock:
    attributes = get_stored_attributes(type(fit.settings))
    texts = {name: fit.settings.format_value(attribute) for name, attribute in attributes.items()}
    texts["exclude"] = format_list(list(fit.exclusions))  # includes ids from a file or the app
    return KeyValueBlock(
        [KeyValue(key, key.replace("_", "-"), text or "none") for key, text in texts.items()]
    )


def iter_standards_blocks(fit: Fit) -> Iterator[Block]:
    """Yield the ids of the transfer standards, if `fit` was transferred."""
    if fit.source:
        ids = ", ".join(fit.data.ids[row] for row in fit.get_rows(RowRole.CALIBRATION))
        yield KeyValueBlock([KeyValue("standard_ids", "The standards", ids)])
