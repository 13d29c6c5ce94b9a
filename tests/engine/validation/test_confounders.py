"""Columns that explain the reference must not make validation optimistic."""

from dataclasses import replace

import numpy as np
import pytest

from support.synthetic_datasets import (
    add_columns,
    make_mixtures,
    make_partitioned_dataset,
    run_fast_fit,
)
from wavepick.engine.validation.nested_folds import build_outer_folds


def make_day_effect(day_count, cell_format="day {}"):
    """Return spectra whose reference is a level for each day, plus noise."""
    rng = np.random.default_rng(4)
    days = rng.permutation(np.arange(72) % day_count)
    data = make_mixtures(
        72, day=[cell_format.format(day + 1, row % 60) for row, day in enumerate(days)]
    )
    values = data.values + rng.normal(0, 0.1, (day_count, 24))[days]
    y = rng.normal(size=day_count)[days] + rng.normal(0, 0.45, 72)
    return add_columns(replace(data, values=values), y=y), days


@pytest.mark.parametrize("cell_format", ["day {}", "{}", "2026-03-0{} 10:{:02}"])
def test_day_effect_is_reported_and_not_recommended(cell_format):
    data, _ = make_day_effect(6, cell_format)
    recommendation = run_fast_fit(data).recommendation
    assert recommendation.rank is None
    assert "column 'day' explains" in recommendation.warnings[0]
    assert f"whole, the RMSE is {recommendation.headline_rmse:.4g}" in recommendation.warnings[0]
    assert run_fast_fit(data, group="none").recommendation.rank


def test_confounder_with_many_levels_defines_nested_folds():
    data, lots = make_day_effect(12)
    dataset = make_partitioned_dataset(data)
    for fold in build_outer_folds(dataset):
        assert not set(lots[fold]) & set(np.delete(lots, fold))
    assert "column 'day' explains" in dataset.notes[0]


def test_column_unrelated_to_reference_is_ignored():
    dataset = make_partitioned_dataset(make_mixtures(60, day=np.arange(60) % 6))
    assert not dataset.confounders
    assert not dataset.notes
