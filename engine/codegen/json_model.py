"""Export to JSON: the fitted parameters of each step and of the predictor.

Their types and keys are the stored names in the fit file's schema, except for a Gaussian process.
"""

import json
import math
from dataclasses import is_dataclass, replace
from typing import Any

import numpy as np

from wavepick.engine.codegen.binned_process import bin_process
from wavepick.engine.codegen.context import ExportContext
from wavepick.engine.models.model import Model, StackingPredictor
from wavepick.engine.models.predictors import GaussianProcessPredictor
from wavepick.engine.store.schema import FIT_SCHEMA, get_stored_values

FORMAT_VERSION = 1


def generate_json(context: ExportContext) -> bytes:
    """Return the model of `context` as a JSON document."""
    data = context.fit.data
    document = {
        "format": "wavepick model",
        "version": FORMAT_VERSION,
        "rank": context.rank,
        "data": context.data_name,
        "input": "spectrum" if context.uses_full_spectrum else "model",
        "wavelengths": context.axis.labels,
        "axis_unit": data.axis.unit,
        "value_unit": data.value_unit,
        **_serialize_model(context.model),
    }
    return (json.dumps(document, indent=2, allow_nan=False) + "\n").encode()


def _serialize_model(model: Model) -> dict[str, Any]:
    pipeline = model.chain
    predictor = model.predictor
    if isinstance(predictor, StackingPredictor):
        # Members start from the band as measured, so each gets the steps that a transfer added.
        members = tuple(
            replace(member, chain=replace(member.chain, steps=pipeline.steps + member.chain.steps))
            for member in predictor.members
        )
        predictor = replace(predictor, members=members)
        pipeline = replace(pipeline, steps=())
    return {
        "name": model.name,
        "hash": model.compute_short_hash(),
        "targets": model.targets,
        "preprocess": model.preprocess,
        "band": pipeline.input_axis.labels,
        "steps": [_serialize_tagged(step) for step in pipeline.steps],
        "inputs": model.inputs.tolist(),
        "predictors": model.labels,
        "predictor": _serialize_tagged(predictor),
        "classes": _to_json_value(model.classes),
        "statistics": _to_json_value(model.statistics),
    }


def _serialize_tagged(record: object) -> dict[str, Any]:
    if isinstance(record, StackingPredictor):
        members = list(map(_serialize_model, record.members))
        return {"type": "blend", "weights": record.weights.tolist(), "members": members}
    if isinstance(record, GaussianProcessPredictor):
        return {"type": "gaussian_process", **_to_json_value(bin_process(record)._asdict())}
    return {"type": FIT_SCHEMA[type(record)].name.lower(), **_to_json_value(record)}


def _to_json_value(value: Any) -> Any:
    if isinstance(value, Model):
        return _serialize_model(value)
    if is_dataclass(value):
        return _to_json_value(get_stored_values(value))
    if isinstance(value, dict):
        return {key: _to_json_value(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _to_json_value(value.tolist())
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
