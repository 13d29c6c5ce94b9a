"""The search against brute force. WAVEPICK_THOROUGH=1 adds thousands of cases, and larger ones."""

from itertools import combinations
from math import comb
from threading import Event

import numpy as np
import pytest

from support.brute_force import (
    DATA_GENERATORS,
    RegressionData,
    assert_is_top_k,
    generate_band_mixtures,
    generate_hard_case,
    score_all_subsets,
    score_candidate_subsets,
    score_subsets_by_qr,
)
from support.resources import IS_THOROUGH, skip_unless_thorough
from wavepick.engine.errors import Stopped
from wavepick.engine.parallel.scheduler import TaskScheduler
from wavepick.engine.search.columns import standardise_columns
from wavepick.engine.search.exact import find_best_subsets
from wavepick.engine.search.incremental import IncrementalSubsetSearch
from wavepick.engine.search.problem_builder import build_search_problem
from wavepick.engine.search.ranking import SubsetRanking


@pytest.fixture(scope="module")
def scheduler():
    with TaskScheduler(1) as task_scheduler:
        yield task_scheduler


def build_problem(data):
    return build_search_problem(
        standardise_columns(np.column_stack([data.x, data.y]), data.weights).unit_columns
    )


def make_band_data(seed, row_count, column_count, noise=1e-3):
    rng = np.random.default_rng(seed)
    x, y = generate_band_mixtures(rng, row_count, column_count, noise)
    return RegressionData(x, y + rng.normal(0, 0.01, row_count), np.ones(row_count))


def assert_rankings_equal(ranking, other_ranking):
    np.testing.assert_array_equal(ranking.subsets, other_ranking.subsets)
    np.testing.assert_array_equal(ranking.scores, other_ranking.scores)


def search_warm_and_cold(data, size, top_k, scheduler):
    problem = build_problem(data)
    warm_ranking = IncrementalSubsetSearch(problem, top_k).search_size(
        size, problem.column_count, scheduler
    )
    assert_rankings_equal(
        warm_ranking, find_best_subsets(problem, SubsetRanking.create_empty(size), top_k, scheduler)
    )
    return warm_ranking


@pytest.mark.parametrize("seed", range(36 if IS_THOROUGH else 1))
@pytest.mark.parametrize("size", range(1, 9))
@pytest.mark.parametrize("kind", DATA_GENERATORS)
def test_ranking_matches_brute_force(kind, size, seed, scheduler):
    data, top_k = generate_hard_case(kind, size, seed, 100_000 if seed % 18 == 17 else 4000)
    ranking = search_warm_and_cold(data, size, top_k, scheduler)
    assert_is_top_k(ranking, score_all_subsets(data, size), top_k)
    # A top_k above the subset count prunes nothing, so it defines the order of ties too.
    problem = build_problem(data)
    subset_count = comb(data.x.shape[1], size)
    unpruned = find_best_subsets(
        problem, SubsetRanking.create_empty(size), subset_count + 1, scheduler
    )
    assert_rankings_equal(ranking, SubsetRanking(unpruned.subsets[:top_k], unpruned.scores[:top_k]))
    # The result is the tightest warm start, and its last entry alone is the most misleading.
    assert_rankings_equal(ranking, find_best_subsets(problem, ranking, top_k, scheduler))
    last_entry = SubsetRanking(ranking.subsets[-1:], ranking.scores[-1:])
    assert_rankings_equal(ranking, find_best_subsets(problem, last_entry, top_k, scheduler))


@pytest.mark.parametrize("kind", ["smoothed", "duplicated", "exact_fit"])
def test_incremental_search_supports_skipped_sizes(kind, scheduler):
    data = RegressionData(*DATA_GENERATORS[kind](np.random.default_rng(1), 20, 14), np.ones(20))
    search = IncrementalSubsetSearch(build_problem(data), 40)
    for size in (1, 2, 4, 5, 8):
        assert_is_top_k(search.search_size(size, 14, scheduler), score_all_subsets(data, size), 40)


@pytest.mark.parametrize(("size", "searched_count"), [(2, 2), (3, 9), (5, 12), (8, 8), (8, 13)])
def test_filtered_search_is_exact_over_retained_columns(size, searched_count, scheduler):
    data = make_band_data(size, 30, 40)
    full_ranking = IncrementalSubsetSearch(build_problem(data), 2000).search_size(
        size, searched_count, scheduler
    )
    assert len(np.unique(full_ranking.subsets)) == searched_count
    assert_is_top_k(
        full_ranking,
        score_subsets_by_qr(data, combinations(np.unique(full_ranking.subsets), size)),
        2000,
    )
    short_ranking = IncrementalSubsetSearch(build_problem(data), 20).search_size(
        size, searched_count, scheduler
    )
    assert len(np.unique(short_ranking.subsets)) <= searched_count
    assert_is_top_k(
        short_ranking,
        score_subsets_by_qr(data, combinations(np.unique(short_ranking.subsets), size)),
        20,
    )


@pytest.mark.parametrize("seed", range(24 if IS_THOROUGH else 1))
@pytest.mark.parametrize("kind", ["collinear", "smoothed", "interpolated", "duplicated", "noise"])
def test_column_permutation_finds_no_better_subset(kind, seed, scheduler):
    rng = np.random.default_rng(seed)
    size, column_count = [(5, 70), (6, 48), (7, 36), (8, 30)][seed % 4]
    x, y = DATA_GENERATORS[kind](rng, rng.choice([16, 30, 70]), column_count)
    data = RegressionData(x, y, np.ones(len(y)))
    order = rng.permutation(column_count)
    ranking = search_warm_and_cold(data, size, 200, scheduler)
    other_ranking = IncrementalSubsetSearch(
        build_problem(data._replace(x=x[:, order])), 200
    ).search_size(size, column_count, scheduler)
    random_subsets = rng.random((1000, column_count)).argsort()[:, :size]
    candidates = np.sort(np.vstack([ranking.subsets, order[other_ranking.subsets], random_subsets]))
    assert_is_top_k(ranking, score_subsets_by_qr(data, np.unique(candidates, axis=0)), 200)


def test_ties_are_broken_lexicographically(scheduler):
    rng = np.random.default_rng(0)
    x, y = DATA_GENERATORS["orthogonal"](rng, 16, 12)
    y = x.sum(axis=1) + 2 * (y - x @ (y @ x) / 16)  # a norm of 16 makes scaling exact
    for size in range(1, 9):
        ranking = search_warm_and_cold(RegressionData(x, y, np.ones(16)), size, 10, scheduler)
        assert np.ptp(ranking.scores) < 1e-14
        for (first_score, first), (second_score, second) in combinations(
            zip(ranking.scores, ranking.subsets, strict=True), 2
        ):
            assert first_score < second_score or tuple(first) < tuple(second)


def test_sizes_above_rank_return_no_subsets(scheduler):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20, 3)) @ rng.normal(size=(3, 12))
    data = RegressionData(x, rng.normal(size=20), np.ones(20))
    assert [len(search_warm_and_cold(data, size, 5, scheduler)) for size in (3, 4, 8)] == [5, 0, 0]


@pytest.mark.parametrize(
    ("size", "row_count", "column_count"),
    [
        (2, 12, 253),
        (2, 40, 760),
        (3, 12, 253),
        (3, 40, 290),
        pytest.param(3, 40, 520, marks=skip_unless_thorough),
        pytest.param(4, 40, 262, marks=skip_unless_thorough),
        pytest.param(4, 14, 256, marks=skip_unless_thorough),
    ],
)
def test_wide_spectra_match_reference(size, row_count, column_count, scheduler):
    x, y, weights = make_band_data(size, row_count, column_count)
    y = y + 300 * (x[:, 251] - x[:, 252])  # spans a window boundary
    data = RegressionData(x, y, weights)
    ranking = search_warm_and_cold(data, size, 400, scheduler)
    assert_is_top_k(ranking, score_candidate_subsets(data, size, ranking.scores[-1]), 400)


@pytest.mark.parametrize(("size", "column_count"), [(3, 760), (4, 259), (4, 300)])
def test_subsets_spanning_a_window_boundary_are_found(size, column_count, scheduler):
    """The other columns are orthogonal to these and to y, so they never improve a subset."""
    rng = np.random.default_rng(size)
    boundary_columns = [*range(248, 257), 503, 504, 505]
    columns = np.sort([0, 1, 2, 3, 130, *boundary_columns, column_count - 2, column_count - 1])
    informative_columns = columns[columns < column_count]
    basis = np.linalg.qr(np.column_stack([np.ones(60), rng.normal(size=(60, 59))]))[0]
    x = basis[:, 25:] @ rng.normal(size=(35, column_count))
    perturbations = 0.01 * basis[:, 1:25] @ rng.normal(size=(24, len(informative_columns)))
    x[:, informative_columns] = basis[:, 1 : len(informative_columns) + 1] + perturbations
    data = RegressionData(x, basis[:, 1:25].sum(axis=1), np.ones(60))
    top_k = comb(len(informative_columns), size) // 2
    ranking = search_warm_and_cold(data, size, top_k, scheduler)
    smaller_scores = score_subsets_by_qr(data, combinations(informative_columns, size - 1))
    assert ranking.scores[-1] < smaller_scores.residual.min() ** 2
    assert_is_top_k(
        ranking, score_subsets_by_qr(data, combinations(informative_columns, size)), top_k
    )


@pytest.mark.parametrize("use_processes", [False, True], ids=["threads", "processes"])
def test_ranking_is_independent_of_worker_count(use_processes, scheduler):
    tied_data = RegressionData(
        *DATA_GENERATORS["integers"](np.random.default_rng(0), 12, 26), np.ones(12)
    )
    with TaskScheduler(2, use_processes=use_processes) as two_worker_scheduler:
        for data, size in [
            (make_band_data(0, 40, 60), 6),
            (make_band_data(1, 30, 270), 3),
            (tied_data, 5),
        ]:
            problem = build_problem(data)
            empty_ranking = SubsetRanking.create_empty(size)
            expected = find_best_subsets(problem, empty_ranking, 300, scheduler)
            assert len(expected) == 300
            assert_rankings_equal(
                expected, find_best_subsets(problem, empty_ranking, 300, two_worker_scheduler)
            )


def test_progress_is_monotonic_and_stop_event_raises(scheduler):
    problem = build_problem(make_band_data(0, 60, 80))
    fractions = []
    stop_event = Event()
    find_best_subsets(
        problem, SubsetRanking.create_empty(5), 10, scheduler, stop_event, fractions.append
    )
    assert fractions == sorted(fractions)
    assert fractions[-1] == pytest.approx(1)
    stop_event.set()
    with pytest.raises(Stopped):
        find_best_subsets(problem, SubsetRanking.create_empty(5), 10, scheduler, stop_event)
