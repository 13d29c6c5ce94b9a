"""Fitting and applying a pipeline of preprocessing steps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from wavepick.engine.errors import SettingsError
from wavepick.engine.preprocessing.auto import list_auto_pipelines
from wavepick.engine.preprocessing.parsing import format_pipeline_name, parse_pipeline
from wavepick.engine.preprocessing.registry import STEPS
from wavepick.engine.preprocessing.step import Step, UnsuitableAxisError
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.utils.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class PreprocessingPipeline:
    """Fitted steps that map spectra on `input_axis`, the cropped band, to `output_axis`.

    `name` is the canonical text, such as `snv+sg:11:2:1`, with one term for each step; or `none`.
    """

    name: str
    input_axis: Axis
    output_axis: Axis
    steps: tuple[Step, ...] = ()

    def transform(
        self, values: FloatArray, ids: Sequence[str], outputs: IntArray | None = None
    ) -> FloatArray:
        """Map `values`, shape (rows, len(input_axis)), to shape (rows, len(output_axis)).

        Args:
            values: The spectra.
            ids: The id of each row, for the DataError of a row that a step rejects.
            outputs: The output columns to compute, such as a model's inputs. Only the columns
                `get_required_columns(outputs)` of `values` are then read, so no other column can
                cause a rejection, and the other outputs are meaningless.
        """
        dependencies = None if outputs is None else self.trace_dependencies(outputs)
        for index, step in enumerate(self.steps):
            if dependencies is not None and len(dependencies[index]) < values.shape[1]:
                required_columns = dependencies[index]
                masked_values = np.ones(values.shape)
                masked_values[:, required_columns] = values[:, required_columns]
                values = masked_values
            values = step.transform(np.ascontiguousarray(values), ids)
        return values

    def trace_dependencies(self, outputs: IntArray) -> list[IntArray]:
        """Return the input columns of each step that `outputs` need, then `outputs`; all sorted."""
        columns = [np.unique(np.asarray(outputs, dtype=np.int64))]
        for step in reversed(self.steps):
            columns.append(step.get_required_columns(columns[-1]))
        return columns[::-1]

    def get_required_columns(self, outputs: IntArray) -> IntArray:
        """Return the ascending columns of `input_axis` on which the columns `outputs` depend."""
        return self.trace_dependencies(outputs)[0]


def fit_pipeline(
    text: str, axis: Axis, values: FloatArray, ids: Sequence[str]
) -> PreprocessingPipeline:
    """Fit the pipeline `text` to the calibration spectra `values`, shape (rows, len(axis))."""
    specs = parse_pipeline(text)
    steps = []
    output_axis = axis
    for spec in specs:
        try:
            step, output_axis = STEPS[spec.name].fit(output_axis, values, *spec.arguments)
        except UnsuitableAxisError as error:
            raise SettingsError(
                t"{spec} cannot be used, as {error.reason}",
                "preprocess",
                value=text,
                hint=error.hint,
            ) from None
        values = step.transform(np.ascontiguousarray(values), ids)
        steps.append(step)
    return PreprocessingPipeline(format_pipeline_name(specs), axis, output_axis, tuple(steps))


def expand_pipelines(texts: Iterable[str], axis: Axis) -> tuple[str, ...]:
    """Return the unique canonical names of `texts` in order, with `auto` expanded for `axis`."""
    names = []
    for text in texts:
        if text.strip().lower() == "auto":
            names += list_auto_pipelines(axis)
        else:
            names.append(format_pipeline_name(parse_pipeline(text)))
    return tuple(dict.fromkeys(names))
