from zipfile import ZipFile

import pytest
import xlsxwriter

from support.spectra_files import write_file
from wavepick.engine.errors import DataError
from wavepick.engine.spectra.reading import read


def save_merged_workbook(path, rows, ranges, offset=0):
    """`ranges` holds (top, left, bottom, right); `offset` shifts the table right and down."""
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        for cell_range in ranges:
            sheet.merge_range(*(index + offset for index in cell_range), "")
        for index, row in enumerate(rows):
            sheet.write_row(index + offset, offset, row)
    return path


@pytest.mark.parametrize("offset", [0, 2])
def test_vertical_ranges_fill_ids_groups_and_references(tmp_path, offset):
    rows = [
        ["Run 4"],
        ["id", "lot", "fat", 900, 902, 904],
        ["a", "L1", 4.5, 0.1, 0.2, 0.3],
        ["", "", "", 0.2, 0.3, 0.4],
        ["b", "", 6.5, 0.3, 0.4, 0.5],
        [],
        ["c", "", "", 0.4, 0.5, 0.6],
    ]
    ranges = [(0, 0, 0, 5), (2, 0, 3, 0), (2, 1, 4, 1), (2, 2, 3, 2), (4, 0, 5, 0)]
    spectra = read(save_merged_workbook(tmp_path / "a.xlsx", rows, ranges, offset))
    assert (spectra.ids, spectra.skipped) == (("a", "a#2", "b", "c"), ())
    assert spectra.get_column("lot") == ("L1", "L1", "L1", "")
    assert spectra.get_column("fat") == ("4.5", "4.5", "6.5", "")


def test_horizontal_ranges_fill_labels_of_spectra_in_columns(tmp_path):
    rows = [["lot", "L1", "", "", "L2", "", ""], ["Wavelength", *"abcdef"]]
    rows += [
        [900 + 2 * index, *(index + 0.1 * column for column in range(6))] for index in range(8)
    ]
    spectra = read(save_merged_workbook(tmp_path / "a.xlsx", rows, [(0, 1, 0, 3), (0, 4, 0, 6)]))
    assert spectra.ids == tuple("abcdef")
    assert spectra.get_column("lot") == ("L1",) * 3 + ("L2",) * 3


def test_merged_lab_id_with_two_values_is_a_conflict(tmp_path):
    rows = [["id", "fat"], ["a", 10], ["", 20]]
    lab_sheet = save_merged_workbook(tmp_path / "lab.xlsx", rows, [(1, 0, 2, 0)])
    with pytest.raises(DataError, match="sample 'a' has '20' here and '10' on line 2"):
        read(write_file(tmp_path, "id,900,902,904\na,1,2,3\n"), references=lab_sheet)


def test_lab_sheet_with_two_heading_rows_and_a_merged_value(tmp_path):
    rows = [
        ["id", "Results", "", "by"],
        ["", "fat", "ash", ""],
        ["a", 10, 1, "X"],
        ["b", "", 2, "Y"],
    ]
    ranges = [(0, 0, 1, 0), (0, 1, 0, 2), (0, 3, 1, 3), (2, 1, 3, 1)]
    lab_sheet = save_merged_workbook(tmp_path / "lab.xlsx", rows, ranges)
    spectra = read(write_file(tmp_path, "id,900,902,904\na,1,2,3\nb,2,3,4\n"), references=lab_sheet)
    assert spectra.columns == {"fat": ("10", "10"), "ash": ("1", "2"), "by": ("X", "Y")}


def test_ods_ranges_are_filled(tmp_path):
    def format_cell(text, attributes=""):
        return (
            f'<table:table-cell office:value-type="string" {attributes}>'
            f"<text:p>{text}</text:p></table:table-cell>"
        )

    values = "".join(map(format_cell, (0.1, 0.2, 0.3)))
    rows = [
        "".join(map(format_cell, ("id", "lot", 900, 902, 904))),
        format_cell("a") + format_cell("L1", 'table:number-rows-spanned="2"') + values,
        format_cell("b") + "<table:covered-table-cell/>" + values,
    ]
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {namespaces}><table:table table:name="S">'
            '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
            + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
            + "</table:table></office:document-content>",
        )
    assert read(tmp_path / "a.ods").get_column("lot") == ("L1", "L1")
