"""wavepick's Python API. docs/api.md has examples.

from wavepick.engine import Settings, fit, predict, read, save

result = fit(read("sample:tecator"), Settings(y="fat"))
save(result, "fat.wpk")
"""

lazy from wavepick.engine.codegen import export
lazy from wavepick.engine.errors import WavepickError
lazy from wavepick.engine.models.fit_result import Fit
lazy from wavepick.engine.models.identity import MethodIdentity
lazy from wavepick.engine.models.model import Model
lazy from wavepick.engine.prediction import predict
lazy from wavepick.engine.prediction.transfer import TransferOptions, transfer
lazy from wavepick.engine.report.validation import build_validation_report
lazy from wavepick.engine.settings import Settings
lazy from wavepick.engine.spectra.dataset import Spectra
lazy from wavepick.engine.spectra.reading import read
lazy from wavepick.engine.store import load, save
lazy from wavepick.engine.validation.acceptance import AcceptanceLimits
lazy from wavepick.engine.workflows.fitting import fit
lazy from wavepick.engine.workflows.method_validation import validate
lazy from wavepick.engine.workflows.sklearn_estimator import WavepickRegressor
lazy from wavepick.engine.workflows.updating import update

__all__ = [
    "AcceptanceLimits",
    "Fit",
    "MethodIdentity",
    "Model",
    "Settings",
    "Spectra",
    "TransferOptions",
    "WavepickError",
    "WavepickRegressor",
    "build_validation_report",
    "export",
    "fit",
    "load",
    "predict",
    "read",
    "save",
    "transfer",
    "update",
    "validate",
]
