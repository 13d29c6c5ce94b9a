"""Selection of the spectral columns by the settings `x_from`, `x_to` and `x_exclude`."""

import numpy as np

from wavepick.engine.errors import Parameter, SettingsError
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.utils.arrays import BoolArray, IntArray

_BAND_PARAMETERS = t"{Parameter('x_from')}, {Parameter('x_to')} or {Parameter('x_exclude')}"


def find_band_columns(axis: Axis, settings: Settings) -> IntArray:
    """Return the ascending indices of the columns of `axis` that `settings` select."""
    if settings.x_from is None and settings.x_to is None and not settings.x_exclude:
        return np.arange(len(axis))
    if axis.positions is None:
        raise SettingsError(
            "These predictors are named, not wavelengths, so a band does not apply.",
            "x_from",
            hint=t"Do not set {_BAND_PARAMETERS}.",
        )
    lower = -np.inf if settings.x_from is None else settings.x_from
    upper = np.inf if settings.x_to is None else settings.x_to
    is_selected = _build_interval_mask(axis, lower, upper)
    for band in settings.excluded_bands:
        is_selected &= ~_build_interval_mask(axis, *band)
    if not is_selected.any():
        raise SettingsError(
            f"No column is left in the band: the spectra cover {axis.describe()}.",
            "x_from",
            hint=t"Change {_BAND_PARAMETERS}.",
        )
    return np.flatnonzero(is_selected)


def _build_interval_mask(axis: Axis, *bounds: float) -> BoolArray:
    assert axis.positions is not None
    # A bound that is typed with fewer digits than the file has still includes its column.
    bound_columns = axis.find_columns([repr(bound) for bound in bounds])
    is_bound = np.isin(np.arange(len(axis)), bound_columns)
    is_inside = (axis.positions >= min(bounds)) & (axis.positions <= max(bounds))
    return np.asarray(is_bound | is_inside)
