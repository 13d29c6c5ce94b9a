from support.fit_factories import make_fit
from wavepick.engine.codegen import export
from wavepick.engine.report.formats import render
from wavepick.engine.report.summary import SummaryOptions, summarise


def test_code_is_listed_only_up_to_the_line_limit(monkeypatch):
    fit = make_fit()
    options = SummaryOptions(code=True, code_language="cpp")
    line_count = len(export(fit, 1, "cpp").splitlines())
    limit_name = "wavepick.engine.report.summary.builder._MAX_CODE_LINE_COUNT"
    monkeypatch.setattr(limit_name, line_count)
    assert "double" in render(summarise(fit, 1, options))
    monkeypatch.setattr(limit_name, line_count - 1)
    text = render(summarise(fit, 1, options))
    assert f"too long to list ({line_count} lines)" in text
    assert "double" not in text
