import csv
import io
import json
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import pytest

from support.fit_factories import make_fit
from support.resources import require_executable
from wavepick.engine.errors import FileError
from wavepick.engine.report.formats import FORMATS, render, write
from wavepick.engine.report.summary import SummaryOptions, summarise

SPECIAL_CHARACTERS = "=1+1 <b>&amp; {\\b [nm] ä 試 😀"


@pytest.fixture(scope="module")
def reports():
    fit = make_fit(roles=[0] * 39 + [2])
    data = replace(fit.data, ids=(*fit.data.ids[:-1], SPECIAL_CHARACTERS), name="a\x1b[2J.csv")
    return [summarise(replace(fit, data=data), rank, SummaryOptions(code=True)) for rank in (1, 2)]


def append_reports(reports, directory, format_name):
    path = directory / f"report.{format_name}"
    for report in reports:
        write(report, path, format_name, append=True)
    return path


@pytest.mark.parametrize("format_name", FORMATS)
def test_appending_keeps_both_reports_in_order(reports, tmp_path, format_name):
    text = append_reports(reports, tmp_path, format_name).read_text(encoding="utf-8")
    assert text.index("Rank 1 GLM3") < text.index("Rank 2 GLM2")
    assert text.count("Constant") == 2


@pytest.mark.parametrize(("format_name", "separator"), [("csv", ","), ("prn", "\t")])
def test_delimited_text_has_full_precision_and_escapes_formulas(reports, format_name, separator):
    rows = list(csv.reader(io.StringIO(render(reports[0], format_name)), delimiter=separator))
    assert ["r2", repr(make_fit(roles=[0] * 39 + [2]).model().statistics[0]["r2"])] in rows
    assert ["'" + SPECIAL_CHARACTERS, "excluded"] in rows


def test_text_fits_80_columns_and_escapes_control_characters(reports):
    text = render(reports[0]).split("\nCode\n")[0]
    assert max(map(len, text.splitlines())) < 80
    assert SPECIAL_CHARACTERS in text
    assert "\x1b" not in text


def test_json_becomes_a_list_when_appended_to(reports, tmp_path):
    write(reports[0], tmp_path / "report.json", "json")
    documents = json.loads(append_reports(reports, tmp_path, "json").read_bytes())
    assert [report["rank"] for report in documents] == [1, 1, 2]
    assert documents[0]["details"]["left_out"][0]["id"] == SPECIAL_CHARACTERS


def test_appended_html_is_one_well_formed_page(reports, tmp_path):
    open_tags = []
    start_tags = []
    texts = []

    class NestingChecker(HTMLParser):
        def handle_starttag(self, tag, attrs):
            start_tags.append(tag)
            if tag != "meta":
                open_tags.append(tag)

        def handle_endtag(self, tag):
            assert open_tags.pop() == tag

        def handle_data(self, data):
            texts.append(data)

    NestingChecker().feed(append_reports(reports, tmp_path, "html").read_text(encoding="ascii"))
    assert (open_tags, start_tags.count("body"), start_tags.count("article")) == ([], 1, 2)
    assert SPECIAL_CHARACTERS in texts


def test_libreoffice_reads_appended_rtf(reports, tmp_path):
    path = append_reports(reports, tmp_path, "rtf")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [
        require_executable("soffice"),
        profile,
        "--headless",
        "--convert-to",
        "txt:Text (encoded):UTF8",
    ]
    subprocess.run([*command, path.name], cwd=tmp_path, check=True, capture_output=True)
    lines = path.with_suffix(".txt").read_text(encoding="utf-8-sig").splitlines()
    assert [report.title in lines for report in reports] == [True, True]
    assert sum(SPECIAL_CHARACTERS in line for line in lines) == 2


def test_appending_supports_utf16_crlf_and_wordpad_files(reports, tmp_path):
    (tmp_path / "report.txt").write_bytes("Größe der Probe\r\n".encode("utf-16"))
    text = append_reports(reports, tmp_path, "txt").read_bytes().decode("utf-16")
    assert SPECIAL_CHARACTERS in text
    assert text.startswith("Größe der Probe\r\n")
    assert text.count("\n") == text.count("\r\n")
    (tmp_path / "report.rtf").write_bytes(b"{\\rtf1 Mine \\} too}\r\n\0")
    assert (
        append_reports(reports, tmp_path, "rtf")
        .read_bytes()
        .startswith(b"{\\rtf1 Mine \\} too\\par{")
    )


@pytest.mark.parametrize("existing_format", ["txt", "rtf", "html", "json"])
@pytest.mark.parametrize("appended_format", ["txt", "rtf", "html", "json"])
def test_appending_to_truncated_or_other_format_leaves_file_unchanged(
    reports, tmp_path, existing_format, appended_format
):
    if existing_format == appended_format == "txt":
        content = b"\x00\x01\x02 no text"
    else:
        content = render(reports[0], existing_format).encode()[
            : -20 if existing_format == appended_format else None
        ]
    (tmp_path / "report").write_bytes(content)
    with pytest.raises(FileError, match="nothing was added"):
        write(reports[1], tmp_path / "report", appended_format, append=True)
    assert (tmp_path / "report").read_bytes() == content


@pytest.mark.parametrize("encoding", ["cp1251", "shift_jis", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["", "\r\n\r\n"])
def test_appending_never_changes_existing_bytes(reports, tmp_path, encoding, ending):
    existing = f"Отчёт{ending}".encode(encoding)
    (tmp_path / "report.txt").write_bytes(existing)
    content = append_reports(reports, tmp_path, "txt").read_bytes()
    assert content.startswith(existing)
    assert reports[1].title in content.decode(encoding).splitlines()


def test_appending_preserves_existing_json_text(reports, tmp_path):
    existing = '[{"title":"Öl", "x":1.50}'.encode()
    (tmp_path / "report.json").write_bytes(existing + b"]")
    content = append_reports(reports, tmp_path, "json").read_bytes()
    assert content.startswith(existing)
    assert len(json.loads(content)) == 3
