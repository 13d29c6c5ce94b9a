"""The key of each row role in reports and exports. These keys are a stable public format."""

from wavepick.engine.models.fit_result import RowRole

ROLE_KEYS: dict[int, str] = {
    RowRole.CALIBRATION: "calibration",
    RowRole.TEST: "test",
    RowRole.EXCLUDED: "excluded",
    RowRole.EXCLUDED_TEST: "excluded_test",
    RowRole.NO_REFERENCE: "no_reference",
    RowRole.OUT_OF_RANGE: "out_of_range",
}
