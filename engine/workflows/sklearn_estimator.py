"""The fit as a scikit-learn regressor."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from wavepick.engine.errors import NoModelError, SettingsError, WavepickError
from wavepick.engine.models.fit_result import Fit, RowRole
from wavepick.engine.prediction import predict
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.axis import STEP_TOLERANCE
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.readers.tabular.headers import find_wavelengths
from wavepick.engine.utils.arrays import FloatArray
from wavepick.engine.validation.partition import MIN_CALIBRATION_ROW_COUNT
from wavepick.engine.workflows.fitting import fit_dataset
from wavepick.engine.workflows.preparation import prepare_dataset

_DEFAULTS = Settings()


class WavepickRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn regressor that runs a whole fit and predicts with the recommended model.

    If no model is recommended, `fit` warns and every prediction is the calibration set's mean.

    Args:
        sizes: The model sizes to search, as in `Settings`.
        filters: The percentage of columns searched at each size, as in `Settings`.
        method: The regression methods, as in `Settings`.
        preprocess: The preprocessing pipelines, as in `Settings`.
        nested: The number of nested cross-validation folds, as in `Settings`.
        sparse_pls: As in `Settings`.
        settings: Any other fields of `Settings`, by name.
        wavelengths: The position of each column, shape (column_count,). Default: a DataFrame's
            headings if they are wavelengths, or else the column indices.

    Attributes:
        fit_: The Fit, or None if no model passed the acceptance rules.
        model_: The recommended Model, or None.
    """

    def __init__(
        self,
        sizes: str = _DEFAULTS.sizes,
        filters: str = _DEFAULTS.filters,
        method: str = _DEFAULTS.method,
        preprocess: str | tuple[str, ...] = _DEFAULTS.preprocess,
        nested: int = _DEFAULTS.nested,
        sparse_pls: bool = _DEFAULTS.sparse_pls,
        settings: Mapping[str, Any] | None = None,
        wavelengths: ArrayLike | None = None,
    ) -> None:
        self.sizes = sizes
        self.filters = filters
        self.method = method
        self.preprocess = preprocess
        self.nested = nested
        self.sparse_pls = sparse_pls
        self.settings = settings
        self.wavelengths = wavelengths

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:  # noqa: N803
        """Fit the models and return `self`.

        Args:
            X: The spectra, shape (row_count, column_count).
            y: The reference values, shape (row_count,).
            groups: Labels that are equal for scans of one sample, shape (row_count,).
        """
        values, y = validate_data(
            self, X, y, y_numeric=True, ensure_min_samples=MIN_CALIBRATION_ROW_COUNT
        )
        columns: dict[str, ArrayLike] = {"y": np.asarray(y, dtype=np.float64)}
        setting_values: dict[str, Any] = self._merge_settings() | {"y": "y"}
        self.wavelengths_ = self._resolve_wavelengths(X)
        if groups is not None:
            if setting_values.get("group") not in (None, "group"):
                raise ValueError(
                    f"settings['group']={setting_values['group']!r} conflicts with `groups`. "
                    "Remove one."
                )
            columns["group"] = groups
            setting_values["group"] = "group"
        try:
            data = Spectra.from_arrays(values, self.wavelengths_, columns)
            dataset = prepare_dataset(data, Settings(**setting_values))
            if dataset.references.is_categorical:
                raise SettingsError(
                    "A regressor cannot classify.", "method", hint="Choose a regression method."
                )
            calibration_rows = dataset.get_rows(RowRole.CALIBRATION)
            self.mean_ = float(dataset.references.values[calibration_rows].mean())
            self.fit_: Fit | None = fit_dataset(dataset)
        except NoModelError as error:
            self.fit_ = self.model_ = None
            self._warn_of_mean(str(error))
            return self
        except WavepickError as error:
            raise ValueError(str(error)) from error
        self.model_ = self.fit_.model() if self.fit_.recommendation.rank else None
        if self.model_ is None:
            self._warn_of_mean(self.fit_.recommendation.reason)
        return self

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn, but raise ValueError for a parameter that `settings` overrides."""
        # In `fit`, a grid point that equals the default is indistinguishable from an unset one.
        _check_conflicts(params, params.get("settings", self.settings))
        super().set_params(**params)
        return self

    def _merge_settings(self) -> dict[str, Any]:
        parameters: dict[str, Any] = self.get_params(deep=False)
        del parameters["settings"], parameters["wavelengths"]
        changed_parameters = {
            name: value for name, value in parameters.items() if value != getattr(_DEFAULTS, name)
        }
        _check_conflicts(changed_parameters, self.settings)
        return parameters | dict(self.settings or {})

    def _resolve_wavelengths(self, table: ArrayLike) -> FloatArray | None:
        headings = _parse_headings(table)
        if self.wavelengths is None:
            return headings
        wavelengths = np.asarray(self.wavelengths, dtype=np.float64)
        if headings is not None and headings.shape == wavelengths.shape:
            step = np.diff(np.sort(headings)).min(initial=np.abs(headings).max())
            is_conflict = np.abs(headings - wavelengths) > STEP_TOLERANCE * step
            if is_conflict.any():
                index = is_conflict.argmax()
                raise ValueError(
                    f"wavelengths[{index}]={wavelengths[index]:g} conflicts with the heading "
                    f"{headings[index]:g} of that column of X. Correct or remove `wavelengths`."
                )
        return wavelengths

    def _warn_of_mean(self, reason: str) -> None:
        message = f"No model is recommended, so every prediction is the mean, {self.mean_:g}."
        warnings.warn(f"{message} {reason}", UserWarning, stacklevel=3)

    def predict(self, X: ArrayLike) -> FloatArray:  # noqa: N803
        """Return the predictions, shape (row_count,), for the spectra in the rows of `X`."""
        check_is_fitted(self)
        wavelengths = None if self.wavelengths_ is None else _parse_headings(X)
        if wavelengths is None:
            values = validate_data(self, X, reset=False)
            wavelengths = self.wavelengths_
        else:
            # Columns are matched by wavelength, so their order, count and spelling may differ.
            values = check_array(X, estimator=self)
        if self.fit_ is None or self.model_ is None:
            return np.full(len(values), self.mean_)
        try:
            predictions = predict(self.fit_, Spectra.from_arrays(values, wavelengths))
        except WavepickError as error:
            raise ValueError(str(error)) from error
        if predictions.error_messages:
            raise ValueError(predictions.error_messages[0])
        if outlier_count := int(predictions.is_unusable.sum()):
            warnings.warn(
                f"{outlier_count} of {len(values)} spectra are far outside the calibration, so "
                "their predictions are unreliable. wavepick.engine.predict flags each one.",
                stacklevel=2,
            )
        return predictions.predicted[:, 0]


def _check_conflicts(parameters: Mapping[str, Any], settings: Mapping[str, Any] | None) -> None:
    # scikit-learn requires that set_params accepts a value of any type.
    if not isinstance(settings, Mapping):
        return
    for name, value in parameters.items():
        if name in settings and settings[name] != value:
            raise ValueError(
                f"{name}={value!r} conflicts with settings[{name!r}]={settings[name]!r}. "
                f"Remove {name!r} from `settings`."
            )


def _parse_headings(table: ArrayLike) -> FloatArray | None:
    """Return the wavelength of each column of a DataFrame, or None if it has no such headings."""
    headings = [str(heading) for heading in getattr(table, "columns", ())]
    # pandas numbers unnamed columns from 0, and a scikit-learn transformer names them x0, x1, ...
    if all(heading.removeprefix("x") == str(index) for index, heading in enumerate(headings)):
        return None
    parsed = find_wavelengths(headings, drop_outliers=False)
    if parsed is None or 2 * len(parsed.columns) <= len(headings):
        return None
    if parsed.prefix and not parsed.has_axis_affix:
        return None
    other_columns = np.setdiff1d(range(len(headings)), parsed.columns)
    if len(other_columns):
        index = other_columns[0]
        raise ValueError(
            f"Column {headings[index]!r} of X is not a wavelength, unlike {len(parsed.columns)} "
            "others. Drop it, or pass X.to_numpy() to use every column by position."
        )
    return parsed.positions
