import csv
import io
import json

import pytest
from sklearn.decomposition import PCA

from support.command_line import get_cli_error, get_cli_records, run_cli
from support.latent_reference import load_sample


def run_explore(*arguments):
    return run_cli("explore", *arguments)


def test_csv_has_the_distances_then_the_scores():
    result = run_explore("sample:tecator", "--components", "3", "--format", "csv")
    header, *rows = csv.reader(io.StringIO(result.stdout))
    assert header == ["id", "score_distance", "orthogonal_distance", "outlier", "pc1", "pc2", "pc3"]
    assert len(rows) == 215
    expected = PCA(3, svd_solver="full").fit_transform(load_sample("tecator").values)[0]
    assert [float(cell) for cell in rows[0][4:]] == pytest.approx(expected)
    assert "PCA of 215 spectra" in result.stderr


def test_robust_leaves_out_excluded_samples():
    first_id, second_id = load_sample("coffee").ids[:2]
    result = run_explore("sample:coffee", "--robust", "--exclude", first_id, "--format", "json")
    rows = json.loads(result.stdout)
    assert (len(rows), rows[0]["id"]) == (59, second_id)
    assert "ROBPCA of 59 spectra" in result.stderr


@pytest.mark.parametrize(
    "flags", [["--components", "0"], ["--preprocess", "nope"], ["--preprocess", "auto"]]
)
def test_invalid_setting_gives_one_message(flags):
    assert get_cli_error("explore", "sample:tecator", *flags).startswith(flags[0])


def test_outliers_flag_lists_only_outliers():
    outlier_rows = [
        row for row in get_cli_records("explore", "sample:tecator") if row["outlier"] != "regular"
    ]
    assert 0 < len(outlier_rows) < 50
    assert get_cli_records("explore", "sample:tecator", "--outliers") == outlier_rows
