from types import SimpleNamespace

import pytest

from support.export_cases import get_export_fit
from wavepick.engine.models.descriptions import describe_model
from wavepick.engine.models.fit_result import FinalistRole
from wavepick.engine.validation.recommendation import _explain_choice


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("als", "baseline correction"),
        ("area", "area normalisation"),
        ("band", "band normalisation"),
        ("despike", "spike removal"),
    ],
)
def test_preprocessing_step_is_described_in_words(name, expected):
    assert describe_model(get_export_fit(name).model()).endswith(f", after {expected}")


def test_recommendation_reason_describes_a_stack():
    model = get_export_fit("small_stack").model()
    role = FinalistRole.MOST_ACCURATE
    finalists = {role: SimpleNamespace(family=model.family, rmse=1.0)}
    expected = f"{model.name} (blend of 3 wavelength models) has the lowest expected error."
    assert _explain_choice(model, finalists, role) == expected
