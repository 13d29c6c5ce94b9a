"""The search on public spectra, against recorded answers and against R's leaps."""

import csv
import subprocess

import numpy as np
import pytest

from support.brute_force import RegressionData, score_subsets_by_qr
from support.resources import IS_THOROUGH, require_executable, require_shared_file
from wavepick.engine import Settings, fit, read

SEARCH_ONLY_SETTINGS = Settings(
    filters="all", min_t=0, refit=False, stepwise=False, sparse_pls=False, nested=0, workers=1
)
LEAPS_SCRIPT = """
table <- as.matrix(read.csv(file("stdin"), header = FALSE))
selected <- summary(leaps::regsubsets(table[, -1], table[, 1], nbest = 25, nvmax = %d,
                                   really.big = TRUE), matrix = FALSE)$which[, -1]
for (row in seq_len(nrow(selected))) cat(which(selected[row, ]) - 1, "\\n")
"""


def get_models_by_r2(result, size):
    models = [model for model in result.models if model.size == size]
    return sorted(models, key=lambda model: -model.statistics[0]["r2"])


@pytest.mark.parametrize(
    ("name", "max_size"), [("tecator", 8), ("corn_m5", 8), ("tablet_1", 7), ("soil", 7)]
)
def test_best_subsets_match_recorded_results(name, max_size):
    with require_shared_file("best_subsets.tsv").open(encoding="utf-8") as stream:
        rows = [
            record
            for record in csv.DictReader(stream, delimiter="\t")
            if record["file"] == f"{name}.csv"
        ]
    rows = rows if IS_THOROUGH else rows[:max_size]
    settings = SEARCH_ONLY_SETTINGS.replace(
        y=rows[0]["y"],
        x_from=rows[0]["first"],
        x_to=rows[0]["last"],
        spacing=rows[0]["spacing"],
        sizes=f"1-{len(rows)}",
        keep=1000,
    )
    result = fit(read(require_shared_file(f"spectra/{name}.csv")), settings)
    for row, coverage in zip(rows, result.coverage, strict=True):
        assert coverage.searched == int(row["columns"])
        models = get_models_by_r2(result, int(row["size"]))
        assert " ".join(models[0].labels) == row["best"]
        for index, key in [(0, "rss"), (99, "rss_100th"), (999, "rss_1000th")]:
            if row[key]:
                metrics = models[index].statistics[0]
                rss = metrics["se"] ** 2 * metrics["dof"]
                assert rss == pytest.approx(float(row[key]), rel=1e-8)


@pytest.mark.parametrize(
    ("name", "y", "spacing", "max_size"),
    [("tecator", "fat", 4, 8), ("tecator", "protein", 1, 4), ("corn_m5", "oil", 20, 6)],
)
def test_best_subsets_match_leaps(name, y, spacing, max_size):
    data = read(require_shared_file(f"spectra/{name}.csv"))
    rscript = require_executable("Rscript")
    if subprocess.run([rscript, "-e", "library(leaps)"], capture_output=True).returncode:
        pytest.skip("needs R's leaps")
    regression_data = RegressionData(
        data.values[:, ::spacing], data.reference(y), np.ones(len(data))
    )
    table = "\n".join(
        ",".join(map(str, row)) for row in np.column_stack([regression_data.y, regression_data.x])
    )
    lines = subprocess.run(
        [rscript, "-e", LEAPS_SCRIPT % max_size],
        input=table + "\n",
        capture_output=True,
        encoding="utf-8",
        check=True,
    ).stdout.splitlines()
    leaps_subsets = [tuple(map(int, line.split())) for line in lines]
    settings = SEARCH_ONLY_SETTINGS.replace(
        y=y, spacing=spacing, sizes=f"1-{max_size}", evaluate=20
    )
    result = fit(data, settings)
    for size in range(1, max_size + 1):
        # The RSS from leaps is too imprecise to order its subsets, so they are rescored.
        leaps_scores = score_subsets_by_qr(
            regression_data, [subset for subset in leaps_subsets if len(subset) == size]
        )
        order = np.argsort(leaps_scores.residual)[:20]
        models = get_models_by_r2(result, size)
        np.testing.assert_array_equal(
            [model.inputs // spacing for model in models], leaps_scores.subsets[order]
        )
        scores = [1 - model.statistics[0]["r2"] for model in models]
        np.testing.assert_allclose(scores, leaps_scores.residual[order] ** 2, rtol=1e-9)
