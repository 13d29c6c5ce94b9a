import pytest

from support.spectra_files import write_file
from wavepick.engine.errors import DataError, SettingsError
from wavepick.engine.spectra.reading import read

TABLE = "id,900,902,904\nПыль,0.1,0.2,0.3\nШпиц,0.4,0.5,0.6\n"
IDS = tuple(line.partition(",")[0] for line in TABLE.splitlines()[1:])


@pytest.mark.parametrize("encoding", ["cp1251", "koi8-r", "utf-16-le", "utf-16", "utf-8-sig"])
def test_encoding_applies_to_spectra_and_lab_sheet(tmp_path, encoding):
    lab_sheet = write_file(tmp_path, f"id,fat\n{IDS[0]},7\n{IDS[1]},8\n".encode(encoding), "l.csv")
    path = write_file(tmp_path, TABLE.encode(encoding))
    spectra = read(path, references=lab_sheet, encoding=encoding)
    assert (spectra.ids, spectra.get_column("fat")) == (IDS, ("7", "8"))


def test_assumed_code_page_is_noted(tmp_path):
    assert "encoding cp1252" in read(write_file(tmp_path, TABLE.encode("cp1251"))).notes[0]
    assert read(write_file(tmp_path, TABLE)).notes == ()


def test_wrong_or_unknown_encoding_is_rejected(tmp_path):
    path = write_file(tmp_path, TABLE.encode("cp1251"))
    with pytest.raises(DataError, match=r"encoding='utf-8': data\.csv is not text"):
        read(path, encoding="utf-8")
    for encoding in ("klingon", "hex"):
        with pytest.raises(SettingsError, match="give an encoding such as"):
            read(path, encoding=encoding)


def test_nul_padding_is_removed(tmp_path):
    assert read(write_file(tmp_path, f"Bench A1\0\0\0\r\n{TABLE}\0\0\0")).ids == IDS


def test_nul_in_place_of_digits_is_rejected(tmp_path):
    with pytest.raises(DataError, match="damaged"):
        read(write_file(tmp_path, TABLE.replace("0.3", "0.\0")))
