"""The on-disk name of every stored class, field and setting.

The strings here are the file format and the keys of JSON outputs: never change one. A class may be
renamed or moved freely. After renaming a field, map its stored name to the attribute in `renamed`.
"""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from wavepick.engine.models.class_models import ClassModel, SimcaPredictor
from wavepick.engine.models.fit_result import (
    Finalist,
    Fit,
    Recommendation,
    SearchCoverage,
    TransferMetrics,
    TransferRecord,
    UpdateComparison,
    UpdateRecord,
)
from wavepick.engine.models.identity import MethodIdentity, SpecificationLimits
from wavepick.engine.models.model import (
    ClassLimits,
    Model,
    ModelFamily,
    NoiseShape,
    RowWeighting,
    StackingLeverage,
    StackingPredictor,
)
from wavepick.engine.models.predictors import (
    GaussianProcessPredictor,
    KernelPredictor,
    Leverage,
    LinearPredictor,
    NetworkPredictor,
)
from wavepick.engine.preprocessing.absorbance import Absorbance
from wavepick.engine.preprocessing.als import AlsBaseline
from wavepick.engine.preprocessing.autoscale import Autoscale
from wavepick.engine.preprocessing.banded_transform import BandedLinearTransform
from wavepick.engine.preprocessing.despike import Despike
from wavepick.engine.preprocessing.detrend import Detrend
from wavepick.engine.preprocessing.emsc import Emsc
from wavepick.engine.preprocessing.msc import Msc
from wavepick.engine.preprocessing.normalisation import AreaNormalisation
from wavepick.engine.preprocessing.pds import Pds
from wavepick.engine.preprocessing.pipeline import PreprocessingPipeline
from wavepick.engine.preprocessing.snv import Snv
from wavepick.engine.settings import Options, Settings
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.spectra.dataset import Spectra


@dataclass(frozen=True)
class RecordSchema:
    """The stored form of one class.

    name: the tag of the class where it is a member of a union.
    field_names: the stored field names, separated by spaces, in the order that they are written.
    renamed: the Python attribute for each stored field name that differs from it.
    """

    name: str
    field_names: str
    renamed: Mapping[str, str] = field(default_factory=dict)


Schema = Mapping[type, RecordSchema]

FIT_SCHEMA: Schema = {
    Fit: RecordSchema(
        "Fit",
        "data settings roles groups exclusions models recommendation coverage notes chosen "
        "seconds created version headline_errors source transfer update identity",
    ),
    MethodIdentity: RecordSchema("Identity", "title product instrument analyst units limits"),
    SpecificationLimits: RecordSchema("SpecificationLimits", "low high"),
    Spectra: RecordSchema(
        "Spectra",
        "name ids axis values columns value_unit group_column notes empty_wavelengths skipped",
    ),
    Axis: RecordSchema("Axis", "labels positions unit"),
    Model: RecordSchema(
        "Model",
        "kind name size family chain inputs targets predictor leverage statistics weighting "
        "least_squares classes noise_shapes relevance",
        renamed={"least_squares": "is_least_squares"},
    ),
    ModelFamily: RecordSchema("Family", "kind size preprocess variant"),
    PreprocessingPipeline: RecordSchema("Chain", "name input_axis output_axis steps"),
    Absorbance: RecordSchema("Absorbance", "axis full_scale"),
    Autoscale: RecordSchema("Autoscale", "centre scale"),
    BandedLinearTransform: RecordSchema("Windows", "starts lengths offsets weights"),
    Detrend: RecordSchema("Detrend", "basis"),
    Msc: RecordSchema(
        "Msc", "level shape", renamed={"level": "reference_mean", "shape": "centred_reference"}
    ),
    Snv: RecordSchema(
        "Snv", "width least_spread", renamed={"width": "column_count", "least_spread": "min_std"}
    ),
    Emsc: RecordSchema("Emsc", "basis reference_trend detrended_reference"),
    AreaNormalisation: RecordSchema("Area", "start weights min_area"),
    AlsBaseline: RecordSchema("Als", "boundaries smoothness asymmetry iteration_count"),
    Despike: RecordSchema("Despike", "boundaries max_width threshold"),
    Pds: RecordSchema("Pds", "windows offsets", renamed={"windows": "banded_transform"}),
    LinearPredictor: RecordSchema("Linear", "intercept coefficients"),
    KernelPredictor: RecordSchema("Kernel", "intercept weights support gamma"),
    NetworkPredictor: RecordSchema(
        "Network",
        "centre projection hidden_weights hidden_bias output_weights direct_weights intercept",
    ),
    GaussianProcessPredictor: RecordSchema(
        "GaussianProcess",
        "intercept coefficients centre projection score_scales support support_weights "
        "is_square_root output_offset output_scale",
    ),
    NoiseShape: RecordSchema("NoiseShape", "power low high scale"),
    Finalist: RecordSchema("Finalist", "role rank rmse"),
    StackingPredictor: RecordSchema("Blend", "members weights targets columns"),
    Leverage: RecordSchema("Leverage", "centre basis offset"),
    StackingLeverage: RecordSchema("BlendLeverage", "blend", renamed={"blend": "predictor"}),
    RowWeighting: RecordSchema(
        "Weighting", "power low high scale", renamed={"low": "y_min", "high": "y_max"}
    ),
    ClassLimits: RecordSchema("Classes", "names low high is_exclusive acceptance_model"),
    ClassModel: RecordSchema("ClassModel", "centre loadings variances t2_weight q_weight"),
    SimcaPredictor: RecordSchema("Simca", "class_models"),
    Recommendation: RecordSchema(
        "Recommendation",
        "rank reason plain_rank headline_rmse baseline_rmse warnings finalists",
        renamed={"plain_rank": "subset_model_rank"},
    ),
    SearchCoverage: RecordSchema(
        "Coverage", "target preprocess size searched available fits dropped"
    ),
    TransferRecord: RecordSchema(
        "Transfer",
        "method rank primary differences trials errors checked_on notes",
        renamed={
            "primary": "primary_name",
            "trials": "rmsecv_by_method",
            "checked_on": "validation_description",
        },
    ),
    TransferMetrics: RecordSchema(
        "TransferError",
        "y n first before after",
        renamed={"first": "primary_rmse", "y": "target", "n": "sample_count"},
    ),
    UpdateRecord: RecordSchema(
        "Update",
        "old new added comparisons notes",
        renamed={"old": "old_description", "new": "new_description", "added": "added_row_count"},
    ),
    UpdateComparison: RecordSchema("SideBySide", "rows y n old new old_bias new_bias better"),
    Settings: RecordSchema(
        "Settings",
        "y method x_from x_to spacing sizes filters preprocess group test exclude exclude_file "
        "y_min y_max include_below weight_power x_exclude candidates evaluate keep sort min_t "
        "refit stepwise max_predictors t_enter t_remove components sparse_pls specific factors "
        "factor_rule factor_validation t2_limit uve_percentile validation folds fold_order "
        "test_size repeats nested seed workers cluster progress_r2max progress_average "
        "x_include t2_alpha hidden_units class_alpha",
    ),
}


def get_stored_attributes(record_type: type, schema: Schema = FIT_SCHEMA) -> dict[str, str]:
    """Return the Python attribute for each stored field name of `record_type`, in stored order.

    Raise TypeError unless `schema` lists the class and exactly its fields.
    """
    if record_type not in schema:
        raise TypeError(f"{record_type.__name__} has no RecordSchema. Add one in {__name__}.")
    record = schema[record_type]
    attributes = {name: record.renamed.get(name, name) for name in record.field_names.split()}
    if issubclass(record_type, Options):
        declared = set(record_type.model_fields)
    else:
        declared = set(inspect.signature(record_type).parameters)
    if mismatched := declared ^ set(attributes.values()):
        raise TypeError(
            f"{record_type.__name__} and its RecordSchema differ in the fields "
            f"{sorted(mismatched)}. Update `field_names` or `renamed` in {__name__}."
        )
    return attributes


def get_stored_values(record: object) -> dict[str, Any]:
    """Return the value of each field of `record`, by its stored name."""
    attributes = get_stored_attributes(type(record))
    return {name: getattr(record, attribute) for name, attribute in attributes.items()}
