import json

from support.command_line import get_cli_error, run_cli, write_csv
from support.fit_factories import make_fit, make_spectra
from wavepick.engine import save


def test_exit_status_json_keys_and_input_protection(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(make_fit(), "fat.wpk")
    write_csv(tmp_path / "new.csv", make_spectra(30, seed=1))
    write_csv(tmp_path / "old.csv", make_spectra())
    run_cli("validate", "fat.wpk", "new.csv", "--max-rmsep", 0.01, "-o", "fail.json", status=3)
    assert json.loads((tmp_path / "fail.json").read_bytes())["passed"] is False
    document = json.loads(run_cli("validate", "fat.wpk", "new.csv", "--format", "json").stdout)
    (record,) = document["references"]
    assert (record["y"], record["n"], record["passed"]) == ("fat", 30, True)
    keys = ["rmsep", "bias", "sep", "slope", "intercept", "bias_p", "slope_p"]
    assert all(isinstance(record[key], float) for key in keys)
    assert "in the calibration: 40" in get_cli_error("validate", "fat.wpk", "old.csv")
    assert "new.csv" in get_cli_error("validate", "fat.wpk", "new.csv", "-o", "new.csv", "--force")
