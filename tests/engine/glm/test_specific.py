from dataclasses import replace

import numpy as np
import pytest

from support import glm_reference
from support.glm_reference import filter_models, fit_glm_arrays, get_subsets, make_mixtures
from wavepick.engine import Spectra, fit
from wavepick.engine.errors import SettingsError
from wavepick.engine.glm.specific import format_specific_model
from wavepick.engine.spectra.axis import Axis

X, Y = make_mixtures()
SPECTRA = Spectra.from_arrays(X, 900.5 + 2 * np.arange(12), {"y": Y})


def fit_with_specific_file(text, tmp_path, data=SPECTRA):
    path = tmp_path / "models.txt"
    path.write_text(text, encoding="utf-8", newline="")
    return fit(data, glm_reference.SEARCH_ONLY_SETTINGS.replace(sizes="1", specific=path))


def test_specific_models_bypass_min_t_refinement_and_averaging():
    result = fit_glm_arrays(
        X, Y, spacing=5, min_t=1e6, keep=1, sparse_pls=True, specific="2,11,1; 2,3,4; 2,1,11"
    )
    assert sorted(get_subsets(result, "Specific")) == [(1, 11), (3, 4)]
    assert len(result.models) == 2


@pytest.mark.parametrize(
    "text",
    [
        "3,900.5,904.5,910.5\n1,902.5\n",
        "\ufeff3, 910.5, 900.50, 904.5\r\n\r\n1, 902.5",
        "3;900,5;904,5;910,5\n1;902,5;;\n",
        "3\t900.5\t904.5\t910.5\n1\t902.5\n",
        "3 900.5  904.5 910.5\n 1 902.5\n",
        "3,900.5 904.5 910.5\n1,902.5\n",
        '"3","900,5","904,5","910,5"\n"1","902,5"\n',
        "3.0,900.5 nm,904.5 nm,910.5nm\n1.0,902.5 NM\n",
        "Fat models 2024\ncount,first,second\n3,900.5,904.5,910.5\n# 1,908.5\n1,902.5\n",
        "3;900,5;904,5;910,5\n1,902.5\n",
        "3 900.5 904.5 910.5\n1,902.5\n",
        "3,900.5,904.5,910.5\n1;902.5\n",
    ],
)
def test_file_format_variants_parse_identically(text, tmp_path):
    result = fit_with_specific_file(text, tmp_path)
    assert sorted(get_subsets(result, "Specific")) == [(0, 2, 5), (1,)]
    (tmp_path / "models.txt").unlink()
    assert get_subsets(fit(result), "Specific") == get_subsets(result, "Specific")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,902.5\n3,900.5,904.5\n", "models.txt, line 2: '3,900.5,904.5' is not a model"),
        ("900.5,904.5\n1,902.5\n", "line 1: '900.5,904.5' is not a model"),
        ("fat,1,900.5\nwater,1,902.5\n", "line 1"),
        ("first,second\nthird,fourth\n", "line 1"),
        ("1,902.5\n0\n", "line 2"),
        ("2,900.5,903.5\n", r"names 903.5, .*\(12 wavelengths, 900.5 to 922.5\)"),
        ("2,900.5,900.5\n", "linearly dependent on the others"),
    ],
)
def test_invalid_line_raises_settings_error(text, message, tmp_path):
    with pytest.raises(SettingsError, match=message):
        fit_with_specific_file(text, tmp_path)


def test_empty_file_gives_no_models(tmp_path):
    assert not filter_models(fit_with_specific_file("# none yet\n", tmp_path), "Specific")


def test_formatted_line_round_trips_special_labels(tmp_path):
    labels = ("2,4-D", "log P; calc", 'say "a"', "1,5", "area nm", "pH", "# atoms", "é")
    data = replace(SPECTRA, axis=Axis(labels, None), values=X[:, :8])
    models = fit(data, glm_reference.SEARCH_ONLY_SETTINGS.replace(sizes="1,8")).models
    result = fit_with_specific_file("\n".join(map(format_specific_model, models)), tmp_path, data)
    assert [model.labels for model in filter_models(result, "Specific")] == [
        model.labels for model in models
    ]


@pytest.mark.parametrize("row_count", [12, 49])
@pytest.mark.parametrize("power", [0, 1])
def test_numerically_dependent_columns_are_rejected(row_count, power):
    x, y = make_mixtures(row_count=row_count)
    x[:, :4] = [0, 0.1, 1 / 3, 2.7]
    x[:, 4] = 0.3 + 5e-17 * (np.arange(row_count) % 2)
    x[:, 5:7] += 1e5
    x[:, 7] = (x[:, 5] + x[:, 6]) / 3
    for line in [*(f"2,{constant},9" for constant in range(5)), "1,2", "3,5,6,7"]:
        with pytest.raises(SettingsError, match="constant, or linearly dependent"):
            fit_glm_arrays(x, y, specific=line, weight_power=power)


def test_model_that_cannot_be_validated_raises_with_reason():
    x = np.column_stack([X, np.arange(30) == 3])
    with pytest.raises(SettingsError, match="depends on a single sample"):
        fit_glm_arrays(x, Y, specific="2,0,12")
    with pytest.raises(SettingsError, match="needs 7 rows"):
        fit_glm_arrays(X[:6], Y[:6], specific="3,0,1,2")


def test_forty_wavelength_model_matches_lstsq():
    x, y = make_mixtures(row_count=60, column_count=40)
    (model,) = filter_models(
        fit_glm_arrays(x, y, sizes="1", specific=f"40,{str(list(range(40)))[1:-1]}"), "Specific"
    )
    np.testing.assert_allclose(
        glm_reference.get_coefficients(model),
        glm_reference.solve_weighted_lstsq(x, y, np.ones(60)),
        rtol=1e-8,
    )
