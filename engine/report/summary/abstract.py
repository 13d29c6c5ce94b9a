"""The abstract of a report: what the model predicts, and its accuracy."""

from collections.abc import Iterator

from wavepick.engine.models.descriptions import describe_model
from wavepick.engine.models.fit_result import Fit, RowRole
from wavepick.engine.models.model import Model, StackingPredictor
from wavepick.engine.models.predictors import LinearPredictor
from wavepick.engine.prediction import Flag, Predictions
from wavepick.engine.prediction.applicability_domain import compute_reference_range
from wavepick.engine.report.answer import has_answer, iter_cautions, list_finalists
from wavepick.engine.utils.formatting import format_count, format_list
from wavepick.engine.validation.derived_metrics import count_within_intervals


def build_abstract(fit: Fit, results: Predictions) -> list[str]:
    """Return two paragraphs. `results` must cover every row of `fit.data`."""
    rank = results.rank
    cautions = iter_cautions(fit) if rank == fit.recommendation.rank else ()
    return [
        " ".join(_describe_model(fit, rank)),
        " ".join(
            [*_describe_recommendation(fit, rank), *_describe_test_results(fit, results), *cautions]
        ),
    ]


def _describe_model(fit: Fit, rank: int) -> Iterator[str]:
    primary_fit = fit.source or fit
    model = primary_fit.model(rank)
    if model.classes:
        yield f"This model gives {fit.settings.y[0]}, as one of {format_list(model.targets)}."
    else:
        ranges = zip(model.targets, *compute_reference_range(fit, model), strict=True)
        spans = " and ".join(f"{name} from {low:.6g} to {high:.6g}" for name, low, high in ranges)
        yield f"This model predicts {spans}."
    date = primary_fit.created.partition("T")[0]
    date_phrase = f" on {date}" if date else ""
    row_count = len(primary_fit.get_rows(RowRole.CALIBRATION))
    yield (
        f"It is {_describe_predictor(model)}, and was fitted to {row_count:,} spectra{date_phrase}."
    )
    if excluded_count := len(primary_fit.get_rows(RowRole.EXCLUDED, RowRole.EXCLUDED_TEST)):
        yield f"The analyst excluded {format_count(excluded_count, 'row')}."
    if fit.source:
        standards = format_count(len(fit.get_rows(RowRole.CALIBRATION)), "scan")
        yield f"It was then transferred to {fit.data.name}, with {standards} of standards."


def _describe_predictor(model: Model) -> str:
    if isinstance(model.predictor, StackingPredictor):
        return f"a {describe_model(model)}"
    linearity = "linear" if isinstance(model.predictor, LinearPredictor) else "nonlinear"
    return f"{linearity} in {format_count(len(model.inputs), 'wavelength')}"


def _describe_recommendation(fit: Fit, rank: int) -> Iterator[str]:
    primary_fit = fit.source or fit
    recommendation = primary_fit.recommendation
    model = primary_fit.model(rank)
    if recommendation.rank == rank:
        yield "It is the recommended model."
    elif recommendation.rank:
        yield f"It is not the recommended model, which is rank {recommendation.rank}."
    else:
        yield recommendation.reason
        return
    statistics = model.statistics[0]
    instrument = " on the first instrument" if fit.source else ""
    finalists = list_finalists(primary_fit) if has_answer(primary_fit) else []
    rmse_by_rank = {row.rank: row.rmse for row in finalists}
    rmse = (
        recommendation.headline_rmse
        if recommendation.rank == rank
        else rmse_by_rank.get(rank, statistics.get("expected_rmse"))
    )
    if model.classes:
        if "accuracy" in statistics:
            accuracy = statistics["accuracy"]
            yield f"The cross-validated accuracy{instrument} is {accuracy:.1%}."
    elif rmse is None:
        yield "It has no error from nested validation."
    else:
        yield (
            f"For new samples like these{instrument}, expect a root mean square error (RMSE) of "
            f"{rmse:.4g} in {model.targets[0]}."
        )


def _describe_test_results(fit: Fit, results: Predictions) -> Iterator[str]:
    test_results = results.take(fit.get_rows(RowRole.TEST).tolist())
    instrument = " of the second instrument" if fit.source else ""
    if not len(test_results):
        yield f"No test rows{instrument} were set aside."
    elif class_metrics := test_results.compute_classification_metrics():
        yield f"On the test rows{instrument}, {class_metrics.description}."
        present = {name.strip().casefold() for name in test_results.reference_text}
        if absent := [name for name in test_results.targets if name.casefold() not in present]:
            yield f"The test set has no spectra of {format_list(absent)}."
    elif metrics := test_results.merit():
        reference = test_results.reference[:, 0]
        covered_count = count_within_intervals(
            reference, test_results.lower[:, 0], test_results.upper[:, 0]
        )
        all_rows = fit.get_rows(RowRole.TEST, RowRole.EXCLUDED_TEST)
        all_metrics = results.take(all_rows.tolist()).merit()
        excluded_note = ""
        if all_metrics and all_metrics.n > metrics.n:
            excluded_note = f" ({all_metrics.rmse:.4g} with the excluded ones)"
        yield (
            f"On {format_count(metrics.n, 'test row')}{instrument} the RMSE in "
            f"{test_results.targets[0]} is {metrics.rmse:.4g}{excluded_note}, and "
            f"{covered_count / metrics.n:.0%} of the references lie in the "
            f"{results.level:.0%} interval."
        )
    if training_row_count := test_results.count_flags()[Flag.TRAINING_ROW]:
        yield (
            "Test spectra that the model was also fitted to, which cause optimistic bias: "
            f"{training_row_count:,}."
        )
