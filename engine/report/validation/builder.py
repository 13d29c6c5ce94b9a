"""Assembly of a validation report: the verdict, the records, each property, and the approval."""

from collections.abc import Iterator
from typing import Any

from wavepick.engine.models.fit_result import RowRole
from wavepick.engine.report.document import (
    Block,
    KeyValue,
    KeyValueBlock,
    Paragraph,
    Report,
    Section,
)
from wavepick.engine.report.identity import iter_identity_blocks
from wavepick.engine.report.validation.sections import (
    build_table,
    format_outcome,
    iter_property_sections,
)
from wavepick.engine.utils.formatting import format_count, format_list
from wavepick.engine.validation.validation_result import PropertyValidation, ValidationResult

_SIGNATURE_LINES = ("_" * 22, "_" * 22, "_" * 12)


def build_validation_report(result: ValidationResult) -> Report:
    """Return the report of `result`, for the functions of `report.formats`."""
    identity = result.fit.identity
    names = [reference.y for reference in result.references]
    sections = [
        Section("result", f"Result: {format_outcome(result.passed)}", _list_verdicts(result)),
        Section("identity", "Method", list(iter_identity_blocks(identity, names))),
        Section("records", "Data and Model", list(_iter_record_blocks(result))),
        *(section for item in result.references for section in iter_property_sections(item)),
        Section("approval", "Approval", _build_approval_blocks(result)),
    ]
    return Report(
        kind="Validation report",
        title=f"Validation: {identity.title or format_list(names)}",
        subtitle=f"{format_list(names)} validated on {result.data_name}, "
        f"{result.created.partition('T')[0]}.",
        metadata={
            "passed": result.passed,
            "references": list(map(_serialize_property, result.references)),
        },
        sections=[section for section in sections if section.blocks],
    )


def format_verdict(result: PropertyValidation) -> str:
    """Return sentences on whether the property passed, why not, and what was left out."""
    unit = result.fit.identity.get_unit(result.y)
    text = f"{result.y}: {format_outcome(result.passed)} on "
    text += format_count(len(result.used_samples), "independent sample")
    if agreement := result.agreement:
        text += f", with RMSEP {agreement.metrics.rmse:#.3g} {unit}".rstrip()
        text += f" and bias {agreement.bias.value:#.3g} {unit}".rstrip()
    elif result.accuracy:
        text += f", with {result.accuracy.value:.1f}% correct"
    sentences = [f"{text}."]
    if failures := [criterion.label for criterion in result.criteria if not criterion.passed]:
        sentences.append(f"Not met: {'; '.join(failures)}.")
    if outliers := [sample.id for sample in result.samples if sample.is_outlier]:
        label = "Incorrect" if result.classes else "Outliers, kept in the figures"
        sentences.append(f"{label}: {format_list(outliers)}.")
    omissions = [sample.omission for sample in result.samples if sample.omission]
    sentences += (
        f"Left out, {omission}: {omissions.count(omission):,}."
        for omission in dict.fromkeys(omissions)
    )
    return " ".join(sentences)


def _list_verdicts(result: ValidationResult) -> list[Block]:
    return [Paragraph(format_verdict(reference)) for reference in result.references]


def _serialize_property(result: PropertyValidation) -> dict[str, Any]:
    agreement = result.agreement
    record: dict[str, Any] = {
        "y": result.y,
        "unit": result.fit.identity.get_unit(result.y),
        "model": result.fit.model(result.rank).compute_short_hash(),
        "n": len(result.used_samples),
        "rmsep": agreement.metrics.rmse if agreement else None,
    }
    for key in ("bias", "sep", "slope", "intercept"):
        estimate = getattr(agreement, key) if agreement else None
        record[key] = estimate.value if estimate else None
        record[f"{key}_p"] = estimate.p_value if estimate else None
    accuracy = result.accuracy.value / 100 if result.accuracy else None
    return record | {"accuracy": accuracy, "passed": result.passed}


def _iter_record_blocks(result: ValidationResult) -> Iterator[Block]:
    fit = result.fit
    primary_fit = fit.source or fit
    yield KeyValueBlock(
        [
            KeyValue("data", "Validation data", result.data_name),
            KeyValue("data_sha256", "Validation SHA-256", result.data_sha256),
            KeyValue("created", "Validated", result.created),
            KeyValue("calibration", "Calibration data", primary_fit.data.name),
            KeyValue(
                "calibration_sha256", "Calibration SHA-256", primary_fit.data.compute_sha256()
            ),
            KeyValue("fitted", "Fitted", primary_fit.created or None),
            KeyValue("transferred_to", "Transferred to", fit.data.name if fit.source else None),
            KeyValue("version", "Version of wavepick", result.version),
        ]
    )
    rows = []
    for reference in result.references:
        model = reference.fit.model(reference.rank)
        calibration_rows = (reference.fit.source or reference.fit).get_rows(RowRole.CALIBRATION)
        description = f"rank {reference.rank}, {model.name}"
        rows.append((reference.y, description, model.compute_short_hash(), len(calibration_rows)))
    labels = {"y": "Property", "name": "Model", "model": "Hash", "rows": "Calibration spectra"}
    yield build_table("models", labels, rows)
    yield from map(Paragraph, result.notes)


def _build_approval_blocks(result: ValidationResult) -> list[Block]:
    labels = {"role": "Role", "name": "Name", "signature": "Signature", "date": "Date"}
    rows = [(role, *_SIGNATURE_LINES) for role in ("Performed by", "Reviewed by", "Approved by")]
    return [
        Paragraph(
            f"Result: {format_outcome(result.passed)}, against the criteria in this report, on the "
            f"data whose SHA-256 starts with {result.data_sha256[:12]}. It holds for samples like "
            "these, in the range that they cover. It claims compliance with no standard."
        ),
        build_table("signatures", labels, rows),
    ]
