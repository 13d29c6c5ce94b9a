import re

from support.resources import ROOT
from wavepick import engine

API_DOCUMENTATION = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")


def test_documented_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for example in re.findall(r"```python\n(.*?)```", API_DOCUMENTATION, re.DOTALL):
        exec(example, namespace)
    assert "no column 'fibre'" in capsys.readouterr().out
    assert len(namespace["predictions"]) == 43
    assert namespace["predictions"].merit().rmse < namespace["y"].std() / 3
    assert "def predict" in namespace["source"]
    assert namespace["quick_fit"].exclusions == {"7": "spilt"}
    assert namespace["new"].update.added_row_count == 65
    assert namespace["new"].settings == namespace["old"].settings
    assert [comparison.rows for comparison in namespace["new"].update.comparisons] == [
        "new samples"
    ]
    (errors,) = namespace["transferred"].transfer.errors
    assert errors.after < errors.before


def test_every_public_name_exists_and_is_documented():
    for name in engine.__all__:
        assert getattr(engine, name).__name__ == name
        assert f"`{name}" in API_DOCUMENTATION
