"""The columns that every searched model includes.

By the Frisch-Waugh-Lovell theorem, a subset has the same residuals with those columns as it has
alone once they are projected out of the other columns and of y. So the search stays exact.
"""

import numpy as np

from wavepick.engine.errors import DataError, Parameter, SettingsError
from wavepick.engine.glm.specific import find_named_columns, has_full_rank
from wavepick.engine.search.columns import StandardisedColumns
from wavepick.engine.search.kernels.workspace import MIN_SQUARED_RESIDUAL
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.utils.arrays import FloatArray, IntArray
from wavepick.engine.utils.formatting import format_list


def find_included_columns(x: FloatArray, axis: Axis, settings: Settings) -> IntArray:
    """Return the ascending indices of the columns of `x` that `settings.x_include` names."""
    labels = [
        label.strip()
        for item in settings.x_include
        for label in ([item] if item in axis.labels else item.split(","))
        if label.strip()
    ]
    if not labels:
        return np.arange(0)
    columns = find_named_columns(labels, axis)
    if columns.min() < 0:
        raise SettingsError(
            f"it is not among the columns in use ({axis.describe()}).",
            "x_include",
            value=labels[columns.argmin()],
            hint="Correct it, or widen the band.",
        )
    columns = np.unique(columns)
    if len(columns) > max(settings.searched_sizes):
        raise SettingsError(
            f"A model of at most size {max(settings.searched_sizes)} cannot include "
            f"{len(columns)} wavelengths.",
            "x_include",
            hint=t"Name fewer, or increase {Parameter('sizes')}, which counts them too.",
        )
    if not has_full_rank(x[:, columns]):
        raise DataError(
            f"No model can include {format_list(axis.take(columns).labels)}: a column is "
            "constant, or linearly dependent on the others.",
            hint=t"Remove that column from {Parameter('x_include')}.",
        )
    return columns


def project_out_columns(
    standardised: StandardisedColumns, columns: IntArray
) -> StandardisedColumns:
    """Return the residuals of every column on `columns`, rescaled to norm 1.

    A column that depends linearly on `columns` becomes zeros, with a norm of 0.
    """
    if not len(columns):
        return standardised
    basis = np.linalg.qr(standardised.unit_columns[columns].T)[0]
    residuals = standardised.unit_columns
    for _ in range(2):  # the second pass removes the rounding error of the first
        residuals = residuals - residuals @ basis @ basis.T
    norms = np.linalg.norm(residuals, axis=1)
    norms[norms**2 < MIN_SQUARED_RESIDUAL] = 0
    unit_columns = residuals / np.where(norms > 0, norms, np.inf)[:, None]
    return StandardisedColumns(unit_columns, standardised.means, standardised.norms * norms)
