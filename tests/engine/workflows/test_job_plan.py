"""The backend is chosen once for a fit, and changes nothing in its result."""

import multiprocessing

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.synthetic_datasets import make_mixtures, make_partitioned_dataset, run_fast_fit
from wavepick.engine import Settings, Spectra, load, predict, save
from wavepick.engine.parallel.scheduler import TaskScheduler
from wavepick.engine.workflows import job_plan
from wavepick.engine.workflows.preparation import prepare_dataset

DATA = make_mixtures(noise=0.05)
SETTINGS = {"method": "all", "factors": 3, "preprocess": ("none", "msc"), "nested": 3}


def assert_same_fit(actual, expected):
    assert [(model.name, model.family, model.statistics) for model in actual.models] == [
        (model.name, model.family, model.statistics) for model in expected.models
    ]
    assert (actual.recommendation, actual.notes) == (expected.recommendation, expected.notes)
    assert_array_equal(predict(actual, DATA).upper, predict(expected, DATA).upper)


def test_fit_in_worker_processes_equals_fit_in_one_thread(monkeypatch, tmp_path):
    expected = run_fast_fit(DATA, **SETTINGS, workers=1)
    remote_kinds = set()
    run_task = TaskScheduler.run_task

    def record_kinds(*arguments):
        result = run_task(*arguments)
        remote_kinds.update(model.kind for model in result.models)
        return result

    monkeypatch.setattr(job_plan, "MIN_SECONDS_FOR_PROCESSES", 0)
    monkeypatch.setattr(TaskScheduler, "run_task", record_kinds)
    actual = run_fast_fit(DATA, **SETTINGS, workers=2)
    assert remote_kinds >= {"GLM", "PLS", "PCR", "KPLS", "ANN"}
    assert_same_fit(actual, expected)
    save(actual, tmp_path / "fit.wpk")
    assert_same_fit(load(tmp_path / "fit.wpk"), expected)
    assert not multiprocessing.active_children()


def test_short_fit_uses_threads():
    assert not job_plan.plan_jobs(make_partitioned_dataset(DATA, workers=2)).uses_processes


@pytest.mark.parametrize(("cluster", "expected"), [(None, True), ("tcp://localhost:1", False)])
def test_long_search_sends_tasks_and_not_whole_jobs(cluster, expected):
    values = np.random.default_rng(0).normal(size=(20, 251))
    data = Spectra.from_arrays(values[:, 1:], columns={"y": values[:, 0]})
    settings = Settings(y="y", method="glm", filters="all", workers=2, cluster=cluster)
    plan = job_plan.plan_jobs(prepare_dataset(data, settings))
    assert plan.uses_processes == expected
    assert not any(map(plan.is_remote, plan.jobs))
