import io
import tempfile
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from support.export_cases import build_fit, build_stack_fit, get_export_fit, make_descriptor_data
from wavepick import engine
from wavepick.engine.codegen import EXPORT_FORMATS, export
from wavepick.engine.errors import SettingsError
from wavepick.engine.models.predictors import GaussianProcessPredictor
from wavepick.engine.report.formats import render
from wavepick.engine.report.summary import SummaryOptions, summarise


def extract_contents(content):
    """Return a text export as it is, and a workbook's parts without its creation time."""
    if not content.startswith(b"PK"):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        return [package.read(name) for name in package.namelist() if name != "docProps/core.xml"]


@pytest.mark.parametrize("kind", EXPORT_FORMATS)
@pytest.mark.parametrize(
    "name", ["linear", "long_chain", "network", "classes", "small_stack", "small_gp"]
)
def test_default_export_does_not_depend_on_the_stored_samples(name, kind):
    fit = get_export_fit(name)
    columns = dict.fromkeys(fit.data.columns, ("1", "2"))
    data = fit.data.take([0, 1])
    data = replace(data, name="p.dx", ids=("p", "q"), values=data.values + 1, columns=columns)
    other_fit = replace(fit, data=data, roles=fit.roles[:2], exclusions={"p": "spilt"})
    expected = extract_contents(export(fit, 1, kind, "spectrum"))
    assert extract_contents(export(other_fit, 1, kind, "spectrum")) == expected


@pytest.mark.parametrize("kind", EXPORT_FORMATS)
@pytest.mark.parametrize("name", ["kernel", "stack"])
def test_kernel_model_requires_include_data(name, kind):
    with pytest.raises(SettingsError, match=r"calibration spectra.*`include_data`"):
        export(get_export_fit(name), 1, kind)


def test_gaussian_process_on_spectra_needs_no_include_data():
    assert b"gp_support" in export(get_export_fit("real_GP"), 1, "cpp")


def test_gaussian_process_with_invertible_scores_requires_include_data():
    data = make_descriptor_data()
    fit = engine.fit(data, engine.Settings(y="fat", method="gp", nested=0, workers=1))
    process = fit.model(1).predictor.members[0].predictor
    scores = process.support / process.score_scales
    recovered = process.centre + scores @ np.linalg.pinv(process.projection)
    np.testing.assert_allclose(np.sort(recovered, axis=0), np.sort(data.values, axis=0))
    with pytest.raises(SettingsError, match=r"calibration spectra.*`include_data`"):
        export(fit, 1, "cpp")


def test_members_with_a_score_per_column_in_total_require_include_data():
    rng = np.random.default_rng(0)

    def make_predictor(x, _):
        centre = x.mean(axis=0)
        projection = rng.normal(size=(x.shape[1], 3))
        support = (x - centre) @ projection
        return GaussianProcessPredictor(
            0.0, centre, centre, projection, np.ones(3), support, np.ones(len(x)), False
        )

    def build_ensemble_fit(column_count):
        members = (
            build_fit("none", range(column_count), predictor=make_predictor) for _ in range(2)
        )
        return build_stack_fit(*members)

    assert export(build_ensemble_fit(7), 1, "json")
    assert export(build_ensemble_fit(6), 1, "json", include_data=True)
    with pytest.raises(SettingsError, match=r"calibration spectra.*`include_data`"):
        export(build_ensemble_fit(6), 1, "json")


def test_summary_code_omits_kernel_support_rows():
    text = render(summarise(get_export_fit("real_KPLS"), 1, SummaryOptions(code=True)))
    assert "kernel_support" not in text
    assert "the include data option" in text


def test_workbook_needs_no_temporary_files(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert export(get_export_fit("long_chain"), 1, "xlsx", include_data=True).startswith(b"PK")
