"""How many true members a classifier accepts, and how many spectra of an unseen class it rejects.

    uv run python benchmarks/identity.py [OLIVE_OIL_CSV] [--method auto] [--class-alpha 0.025]

Each class is left out in turn, and its spectra are the foreign ones. The members are tested in
`--folds` folds of whole samples, each with a fit of its own. A member is accepted if its result
names its class. The foreign spectra are predicted by a fit of all the members. Where a fit
recommends no model, rank 1 is used.
"""

import argparse

import numpy as np

from wavepick.engine import Settings, fit, predict, read
from wavepick.engine.models.model import CLASS_SEPARATOR, NO_CLASS
from wavepick.engine.validation.groups import encode_labels, renumber_labels
from wavepick.engine.validation.splitters import split_k_fold


def predict_classes(data, training_rows, test_rows, settings):
    result = fit(data.take(training_rows), settings)
    return predict(result, data.take(test_rows), result.recommendation.rank or 1).classes


def measure_rates(data, settings, fold_count):
    labels = np.array(data.get_column(settings.y[0]))
    groups = encode_labels(data.get_column(settings.group) if settings.group else data.ids)
    member_results = []
    foreign_results = []
    for foreign_label in np.unique(labels):
        rows = np.flatnonzero(labels != foreign_label)
        foreign_rows = np.flatnonzero(labels == foreign_label)
        foreign_results += predict_classes(data, rows, foreign_rows, settings)
        for fold in split_k_fold(renumber_labels(groups[rows]), fold_count, 0).get_test_indices():
            results = predict_classes(data, np.delete(rows, fold), rows[fold], settings)
            member_results += zip(labels[rows[fold]], results, strict=True)
    accepted_count = sum(label in result.split(CLASS_SEPARATOR) for label, result in member_results)
    withheld_count = sum(result == NO_CLASS for _, result in member_results)
    member_count = len(member_results)
    return (
        f"members accepted {accepted_count} of {member_count} "
        f"({accepted_count / member_count:.1%}), in no class {withheld_count}; "
        f"foreign rejected {foreign_results.count(NO_CLASS)} of {len(foreign_results)}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("olive_oil", nargs="?")
    parser.add_argument("--method", action="append")
    parser.add_argument("--class-alpha", type=float, default=Settings().class_alpha)
    parser.add_argument("--folds", type=int, default=5)
    arguments = parser.parse_args()
    cases = {"sample:coffee": {"y": "origin"}}
    if arguments.olive_oil:
        cases[arguments.olive_oil] = {"y": "country", "group": "sample"}
    for source, values in cases.items():
        data = read(source)
        for method in arguments.method or ["simca", "auto"]:
            settings = Settings(
                **values, method=method, class_alpha=arguments.class_alpha, workers=1
            )
            rates = measure_rates(data, settings, arguments.folds)
            print(f"{data.name}, {method}: {rates}", flush=True)


if __name__ == "__main__":
    main()
