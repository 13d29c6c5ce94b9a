"""Unmarked repeat scans must not leak into validation."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from support.resources import require_shared_file
from support.synthetic_datasets import (
    add_columns,
    make_mixtures,
    make_partitioned_dataset,
    run_fast_fit,
)
from wavepick.engine import Spectra, predict, read
from wavepick.engine.validation.groups import renumber_labels

ID_STYLES = ["S{sample}_{scan}", "rep {scan} of {sample}", "{sample}{letter}", "x{row}"]


def make_scans(
    sample_count, scan_count, *, scan_noise=0.01, lab_noise=0.0, id_style="x{row}", seed=0
):
    """Return Tecator spectra with a noise reference in random order, and each row's sample."""
    rng = np.random.default_rng(seed)
    spectra = np.unique(read("sample:tecator").values[:, ::4], axis=0)
    samples, scans = np.divmod(rng.permutation(sample_count * scan_count), scan_count)
    values = rng.permutation(spectra)[samples]
    values += scan_noise * spectra.std(axis=0) * rng.normal(size=values.shape)
    y = rng.normal(size=sample_count)[samples] + lab_noise * rng.normal(size=len(samples))
    ids = [
        id_style.format(sample=sample, scan=scan, letter="abcdefghij"[scan], row=row)
        for row, (sample, scan) in enumerate(zip(samples, scans, strict=True))
    ]
    return Spectra.from_arrays(values, columns={"y": y}, ids=ids), renumber_labels(samples)


def assert_samples_not_split(groups, samples):
    assert len(set(zip(samples, groups, strict=True))) == samples.max() + 1


@pytest.mark.parametrize("id_style", ID_STYLES)
@pytest.mark.parametrize("lab_noise", [0, 0.03])
@pytest.mark.parametrize(
    ("sample_count", "scan_count"), [(5, 2), (5, 6), (8, 10), (15, 3), (40, 2)]
)
def test_repeat_scans_are_inferred(sample_count, scan_count, lab_noise, id_style):
    data, samples = make_scans(sample_count, scan_count, lab_noise=lab_noise, id_style=id_style)
    dataset = make_partitioned_dataset(data)
    assert_samples_not_split(dataset.groups, samples)
    assert_samples_not_split(dataset.fold_groups, samples)
    assert dataset.fold_groups.max() + 1 >= 0.8 * sample_count


@pytest.mark.parametrize("id_style", ID_STYLES[:3])
def test_id_stems_group_scans_too_noisy_to_be_neighbours(id_style):
    data, samples = make_scans(20, 3, scan_noise=0.5, lab_noise=0.1, id_style=id_style)
    assert_array_equal(make_partitioned_dataset(data).groups, samples)


@pytest.mark.parametrize("order", ["by sample", "by scan"])
def test_row_order_groups_scans_too_noisy_to_be_neighbours(order):
    data, samples = make_scans(20, 3, scan_noise=0.5, lab_noise=0.1)
    rows = np.argsort(samples, kind="stable").reshape(20, 3)
    rows = rows.ravel() if order == "by sample" else rows.T.ravel()
    assert_array_equal(
        make_partitioned_dataset(data.take(rows)).groups, renumber_labels(samples[rows])
    )


def test_repeat_scans_of_classes_are_inferred():
    data, samples = make_scans(18, 3, scan_noise=0.001)
    data = add_columns(data, kind=np.array(["a", "b", "c"])[samples % 3])
    assert_array_equal(make_partitioned_dataset(data, y="kind", method="plsda").groups, samples)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("row_count", [8, 30, 120])
def test_independent_rows_sorted_by_reference_are_not_grouped(row_count, seed):
    data = make_mixtures(row_count, seed)
    data = replace(data.take(np.argsort(data.reference("y"))), ids=data.ids)
    dataset = make_partitioned_dataset(data)
    assert dataset.groups is None
    assert dataset.fold_groups.max() + 1 == row_count


def test_equal_references_alone_do_not_imply_repeat_scans():
    dataset = make_partitioned_dataset(make_mixtures(48, y=np.arange(48) % 12))
    assert dataset.fold_groups.max() + 1 == 12
    assert dataset.groups is None
    assert not dataset.notes


def test_products_with_separate_ranges_are_not_grouped_as_samples():
    products = np.repeat(np.arange(4), 15)
    y = 10 * products + np.random.default_rng(0).uniform(0, 3, 60)
    data = make_mixtures(60, y=y, product=products)
    data = replace(data, values=data.values + 5 * np.eye(24)[products])
    result = run_fast_fit(data)
    assert result.groups is None
    assert result.recommendation.rank
    assert result.recommendation.headline_rmse < 0.1
    assert "column 'product' explains 99%" in result.recommendation.warnings[0]


@pytest.mark.parametrize(("sample_count", "scan_count"), [(2, 6), (5, 6), (8, 6), (15, 3)])
def test_noise_with_repeat_scans_is_not_recommended(sample_count, scan_count):
    data, _ = make_scans(sample_count, scan_count, lab_noise=0.02, id_style=ID_STYLES[0], seed=3)
    assert run_fast_fit(data, min_t=0).recommendation.rank is None


def test_group_none_disables_inference():
    dataset = make_partitioned_dataset(make_scans(8, 6)[0], group="none")
    assert dataset.groups is None
    assert dataset.fold_groups.max() + 1 == 48


@pytest.mark.parametrize("is_first_named", [True, False])
def test_blank_group_cells_are_inferred(is_first_named):
    data, samples = make_scans(12, 4, scan_noise=0.1)
    data = data.take(np.argsort(samples, kind="stable"))
    named_scan = 0 if is_first_named else 2
    lots = [f"L{row // 4}" if row % 4 == named_scan else "" for row in range(48)]
    dataset = make_partitioned_dataset(add_columns(data, lot=lots), group="lot")
    assert_array_equal(dataset.groups, np.arange(48) // 4)
    assert any("'lot' is blank in 36 rows" in note for note in dataset.notes)


def test_test_rows_that_repeat_calibration_samples_are_reported():
    data, _ = make_scans(12, 3, id_style=ID_STYLES[0])
    set_names = ["test" if name == "S4_1" else "cal" for name in data.ids]
    notes = make_partitioned_dataset(add_columns(data, side=set_names), test="side=test").notes
    assert any("1 test row (S4_1) may be further scans" in note for note in notes)


def test_interval_dof_counts_samples():
    data = make_mixtures(8).take(np.repeat(np.arange(8), 10))
    noise = np.random.default_rng(0).normal(0, 1e-3, data.values.shape)
    data = replace(data, values=data.values + noise, ids=tuple(map(str, range(80))))
    result = run_fast_fit(data)
    new_data = make_mixtures(3, seed=1)
    model = result.model()
    predictions = predict(result, new_data)
    std = model.statistics[0]["interval_se"] * np.sqrt(
        1 + model.predict_with_leverage(new_data.values, new_data.ids)[1]
    )
    dof = max(8 - (80 - model.statistics[0]["dof"]), 4)
    assert_allclose(
        predictions.upper[:, 0] - predictions.predicted[:, 0], stats.t.ppf(0.975, dof) * std
    )


@pytest.mark.parametrize("name", ["noise_15x3_own_lab_values", "noise_8x6", "day_effect"])
def test_known_leakage_cases_get_no_recommendation(name):
    result = run_fast_fit(read(require_shared_file(f"cases/wrong_results/{name}.csv")))
    assert result.recommendation.rank is None
    assert name != "day_effect" or "column 'day'" in " ".join(result.notes)
