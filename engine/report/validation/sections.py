"""The sections of a validation report on one property."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from wavepick.engine.prediction import Flag
from wavepick.engine.prediction.applicability_domain import compute_reference_range
from wavepick.engine.report.charts import validation as charts
from wavepick.engine.report.document import (
    Block,
    ColumnHeader,
    Figure,
    KeyValue,
    KeyValueBlock,
    Paragraph,
    Section,
    TableBlock,
)
from wavepick.engine.report.tables import Cell
from wavepick.engine.utils.formatting import format_count
from wavepick.engine.validation.agreement import ALPHA, Agreement, Estimate
from wavepick.engine.validation.metrics import LOW_RPD_MESSAGE, METRIC_LABELS
from wavepick.engine.validation.property_validation import count_specification_decisions
from wavepick.engine.validation.validation_result import PropertyValidation, ValidationSample

_DIGITS = 4
_INTERVAL_LABELS = {"lower": f"{1 - ALPHA:.0%} from", "upper": "to"}


def format_outcome(passed: bool) -> str:
    return "PASS" if passed else "FAIL"


def build_table(key: str, labels: Mapping[str, str], rows: Sequence[Sequence[Cell]]) -> TableBlock:
    return TableBlock(key, [ColumnHeader(*pair, _DIGITS) for pair in labels.items()], rows)


def iter_property_sections(result: PropertyValidation) -> Iterator[Section]:
    name = result.fit.identity.format_property(result.y)

    def build_section(key: str, title: str, blocks: Iterable[Block], *figures: Figure) -> Section:
        return Section(f"{key}:{result.y}", f"{title}: {name}", list(blocks), figures)

    yield build_section("acceptance", "Acceptance", _iter_acceptance_blocks(result))
    if agreement := result.agreement:
        yield build_section(
            "statistics",
            "Statistics",
            _iter_statistics_blocks(result, agreement),
            Figure(
                f"Reference against predicted {name}.",
                partial(charts.build_agreement_chart, result),
                is_image=True,
            ),
            Figure(
                f"Errors in {name}: reference minus predicted.",
                partial(charts.build_error_chart, result),
                is_image=True,
            ),
        )
        yield build_section("levels", "Accuracy by Level", _iter_level_blocks(result, agreement))
        yield build_section("repeatability", "Repeatability", _iter_repeatability_blocks(result))
        yield build_section("specification", "Specification", _iter_specification_blocks(result))
    if result.accuracy:
        yield build_section(
            "classes",
            "Classification",
            _iter_class_blocks(result, result.accuracy),
            Figure(
                "Sensitivity by class.",
                partial(charts.build_class_accuracy_chart, result),
                is_image=True,
            ),
        )
    yield build_section("samples", "Samples", _iter_sample_blocks(result))
    yield build_section("left_out", "Left Out", _iter_omission_blocks(result))


def _iter_acceptance_blocks(result: PropertyValidation) -> Iterator[Block]:
    rows = [
        (
            criterion.label,
            criterion.value,
            f"{'at least' if criterion.is_minimum else 'at most'} {criterion.limit:.4g}",
            format_outcome(criterion.passed)
            + (": not measurable" if criterion.value is None else ""),
        )
        for criterion in result.criteria
    ]
    labels = {"criterion": "Criterion", "value": "Found", "limit": "Limit", "result": "Result"}
    yield build_table("criteria", labels, rows)
    if any(criterion.is_test for criterion in result.criteria):
        yield Paragraph(
            f"Where no limit was set, a statistical test decides, at {ALPHA:.0%} divided among the "
            "three tests. A test shows whether the model performs as its calibration predicted, "
            "not whether that is good enough for its use."
        )


def _iter_statistics_blocks(result: PropertyValidation, agreement: Agreement) -> Iterator[Block]:
    metrics = agreement.metrics
    expected = result.expected_error

    def build_row(label: str, estimate: Estimate | None, hypothesis: str) -> Sequence[Cell]:
        return (label, *(estimate or (None,) * 4), hypothesis if estimate else "undefined")

    def build_value_row(label: str, value: float | None) -> Sequence[Cell]:
        return (label, value, None, None, None, "")

    rows = [
        build_value_row("RMSEP", metrics.rmse),
        build_row("Bias", agreement.bias, "is 0"),
        build_row("SEP", agreement.sep, f"is at most {expected.rmse:.4g}" if expected else ""),
        build_row(METRIC_LABELS["slope"], agreement.slope, "is 1"),
        build_row("Intercept", agreement.intercept, "is 0"),
        build_value_row("r2", metrics.r2),
        build_value_row("RPD", metrics.rpd),
    ]
    labels = {"figure": "Figure", "value": "Value", **_INTERVAL_LABELS}
    yield build_table("figures", labels | {"p": "P", "hypothesis": "Hypothesis"}, rows)
    sentences = [
        "An error is reference minus predicted, so a positive bias means that results are too low.",
        "RMSEP is the errors' root mean square, and SEP their standard deviation.",
        "A small P is evidence against the hypothesis.",
        f"The bias has a t test on {metrics.n - 1:,} degrees of freedom, and the line on "
        f"{metrics.n - 2:,}.",
    ]
    if expected:
        sentences.append(
            f"The SEP has a one-sided F test on {metrics.n - 1:,} and {expected.dof:,}, against "
            f"the expected error of {expected.rmse:.4g} from {expected.source}."
        )
    if metrics.has_low_rpd:
        sentences.append(LOW_RPD_MESSAGE)
    yield Paragraph(" ".join(sentences))
    if agreement.significant_tests:
        yield Paragraph(
            f"Significant at {ALPHA:.0%}: {', '.join(agreement.significant_tests)}. Only the "
            "criteria under Acceptance decide the result."
        )
    if result.scan_rmsep is not None:
        yield Paragraph(
            "Repeat scans are averaged, and count as one sample. The RMSEP of single scans is "
            f"{result.scan_rmsep:.4g}."
        )
    outcomes = [sample.is_within_interval for sample in result.used_samples]
    if None not in outcomes:
        yield Paragraph(
            f"{outcomes.count(True):,} of {len(outcomes):,} references lie in their 95% "
            "prediction intervals."
        )


def _iter_level_blocks(result: PropertyValidation, agreement: Agreement) -> Iterator[Block]:
    labels = {"from": "Reference from", "to": "to", "n": "Samples", "bias": "Bias"}
    labels |= {"rmsep": "RMSEP", "recovery": "Recovery (%)"}
    yield build_table("levels", labels, agreement.levels)
    model = result.fit.model(result.rank)
    low, high = (
        bounds[model.targets.index(result.y)]
        for bounds in compute_reference_range(result.fit, model)
    )
    yield Paragraph(
        f"The validation covers {agreement.levels[0].low:.4g} to {agreement.levels[-1].high:.4g}, "
        f"and the calibration {low:.4g} to {high:.4g}. Recovery is the mean result as a percentage "
        "of the mean reference."
    )


def _iter_repeatability_blocks(result: PropertyValidation) -> Iterator[Block]:
    if precision := result.repeatability:
        labels = {"sd": "SD", "limit": "Limit", "dof": "Degrees of freedom"}
        yield build_table("figures", labels, [(precision.std, precision.limit, precision.dof)])
        yield Paragraph("Two scans of one sample differ by less than the limit 19 times in 20.")
    else:
        yield Paragraph("Not measured: no sample has repeat scans.")


def _iter_specification_blocks(result: PropertyValidation) -> Iterator[Block]:
    if limits := result.fit.identity.format_limits(result.y):
        counts = count_specification_decisions(result)
        yield KeyValueBlock(
            [
                KeyValue("limits", "Specification", limits),
                KeyValue("true_accept", "Within, by both methods", counts[True, True]),
                KeyValue("true_reject", "Outside, by both methods", counts[False, False]),
                KeyValue("false_accept", "Outside, but predicted within", counts[False, True]),
                KeyValue("false_reject", "Within, but predicted outside", counts[True, False]),
            ]
        )


def _iter_class_blocks(result: PropertyValidation, accuracy: Estimate) -> Iterator[Block]:
    samples = result.used_samples
    rows: list[Sequence[Cell]] = [("All samples", len(samples), *accuracy[:3], None)]
    for performance in result.classes:
        sensitivity = performance.sensitivity[:3] if performance.sensitivity else (None,) * 3
        specificity = performance.specificity.value if performance.specificity else None
        rows.append((performance.name, performance.sample_count, *sensitivity, specificity))
    labels = {"class": "Class", "n": "Samples", "correct": "Correct (%)", **_INTERVAL_LABELS}
    yield build_table("classes", labels | {"specificity": "Specificity (%)"}, rows)
    yield Paragraph(
        "A sample is correct if all its scans get its class, or get no class where the model lacks "
        "its class. Specificity is the share of other samples that did not get the class. The "
        "intervals are exact binomial ones. Below, rows are references and columns are results."
    )
    counts = Counter((str(sample.reference), str(sample.predicted)) for sample in samples)
    names = [performance.name for performance in result.classes]
    columns = list(dict.fromkeys([*names, *(predicted for _, predicted in counts)]))
    references = dict.fromkeys([*names, *(reference for reference, _ in counts)])
    yield build_table(
        "confusion",
        {"reference": "Reference", **{f"predicted:{name}": name for name in columns}},
        [(name, *(counts[name, column] for column in columns)) for name in references],
    )


def _iter_sample_blocks(result: PropertyValidation) -> Iterator[Block]:
    if not (samples := result.used_samples):
        return
    labels = {"id": "Sample", "scans": "Scans", "reference": "Reference", "predicted": "Predicted"}
    if not result.classes:
        labels["error"] = "Error"
        outlier_count = sum(sample.is_outlier for sample in samples)
        yield Paragraph(
            f"Grubbs' test on the errors, repeated at {ALPHA:.0%}, finds "
            f"{format_count(outlier_count, 'outlier')}. Every sample below is in the figures."
        )
    rows = [_build_sample_row(sample, is_categorical=bool(result.classes)) for sample in samples]
    yield build_table("samples", labels | {"remarks": "Remarks"}, rows)
    flag_counts = Counter(flag for sample in samples for flag in sample.flags)
    for flag, count in flag_counts.items():
        yield Paragraph(f"{flag}, {format_count(count, 'sample')}: {Flag(flag).description}.")


def _build_sample_row(sample: ValidationSample, *, is_categorical: bool) -> Sequence[Cell]:
    cells: list[Cell] = [sample.id, sample.scan_count, sample.reference, sample.predicted]
    if not is_categorical:
        cells.append(float(sample.reference) - float(sample.predicted))
    marks = ["INCORRECT" if is_categorical else "OUTLIER"] if sample.is_outlier else []
    return [*cells, " ".join([*marks, *sample.flags])]


def _iter_omission_blocks(result: PropertyValidation) -> Iterator[Block]:
    """Yield the ids of the omitted samples, by cause."""
    ids_by_reason: dict[str, list[str]] = {}
    for sample in result.samples:
        if sample.omission:
            reason = ": ".join(filter(None, [sample.omission, sample.detail]))
            ids_by_reason.setdefault(reason, []).append(sample.id)
    for reason, ids in ids_by_reason.items():
        yield Paragraph(
            f"{reason[0].upper()}{reason[1:].removesuffix('.')}. Left out: {'; '.join(ids)}."
        )
