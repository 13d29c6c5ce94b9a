import subprocess
import sys
from pkgutil import resolve_name

import pytest

from support.spectra_files import format_rows, make_valid_rows, write_file
from wavepick.engine.errors import DataError, SettingsError
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.readers import registry
from wavepick.engine.spectra.reading import read, read_each


def read_toy_file(path, options):
    values = [float(token) for token in path.read_text().split()[1:]]
    columns = {"block": [options.block], "layout": [options.layout]}
    return Spectra.from_arrays(values, [900, 902, 904], columns, [path.stem], path.name)


@pytest.fixture
def toy_reader(monkeypatch):
    reader = registry.ReaderSpec(
        name="Toy",
        matches=lambda header: header.contains_text("toy-format"),
        suffixes=(".toy",),
        options=("block",),
        read_function="toy_reader:read_toy_file",
    )
    monkeypatch.setitem(sys.modules, "toy_reader", sys.modules[__name__])
    monkeypatch.setattr(registry, "READERS", [*registry.READERS, reader])


@pytest.mark.usefixtures("toy_reader")
class TestRegisteredReader:
    def test_directory_is_listed_by_suffix_and_read_by_signature(self, tmp_path):
        write_file(tmp_path, "TOY-FORMAT 1 2 3", "a.toy")
        write_file(tmp_path, "TOY-FORMAT 4 5 6", "b.csv")
        lab_sheet = write_file(tmp_path, "id,fat\na,7\nb,8\n", "lab.csv")
        spectra = read(tmp_path, references=lab_sheet)
        assert spectra.values.tolist() == [[1, 2, 3], [4, 5, 6]]
        assert spectra.get_column("fat") == ("7", "8")
        assert [part.ids for part in read_each(tmp_path, references=lab_sheet)] == [("a",), ("b",)]

    def test_reader_receives_only_declared_options(self, tmp_path):
        spectra = read(write_file(tmp_path, "TOY-FORMAT 1 2 3"), block="raw")
        assert spectra.columns == {"block": ("raw",), "layout": ("auto",)}

    @pytest.mark.parametrize("read_spectra", [read, read_each])
    def test_option_that_no_file_obeys_is_rejected(self, tmp_path, read_spectra):
        path = write_file(tmp_path, "TOY-FORMAT 1 2 3")
        with pytest.raises(SettingsError, match="layout='rows': it does not apply to Toy files"):
            list(read_spectra(path, layout="rows"))

    def test_option_applies_to_the_formats_that_declare_it(self, tmp_path):
        write_file(tmp_path, "TOY-FORMAT 1 2 3", "a.toy")
        write_file(tmp_path, "id,900,902,904\nb,4,5,6\n", "b.csv")
        spectra = read(tmp_path, layout="rows")
        assert spectra.values.tolist() == [[1, 2, 3], [4, 5, 6]]
        assert spectra.notes == ("The layout option does not apply to the Toy files.",)

    def test_option_may_apply_to_the_lab_sheet_alone(self, tmp_path):
        path = write_file(tmp_path, "TOY-FORMAT 1 2 3", "a.toy")
        lab_sheet = write_file(tmp_path, "id;fat\na;1,234\n", "lab.csv")
        assert read(path, references=lab_sheet, decimal="comma").get_column("fat") == ("1.234",)

    def test_suffix_without_signature_is_read_as_text(self, tmp_path):
        assert len(read(write_file(tmp_path, format_rows(make_valid_rows()), "a.toy"))) == 5

    def test_unknown_format_error_lists_the_reader(self, tmp_path):
        with pytest.raises(DataError, match="SPC, Toy"):
            read(write_file(tmp_path, b"\x89PNG\0\0"))


@pytest.mark.parametrize("reader", registry.list_readers(), ids=lambda reader: reader.name)
def test_declared_functions_and_options_exist(reader):
    assert callable(resolve_name(reader.read_function))
    assert reader.grid_function is None or callable(resolve_name(reader.grid_function))
    assert set(reader.options) <= set(ReadOptions.model_fields)


@pytest.mark.parametrize(
    ("content", "name", "expected"),
    [
        (b"\0\0\0\0", "a.mat", "MATLAB"),
        (b"\0\0\0\0", "a.SPC", "SPC"),
        (b"\0K\0\0", "a.mat", "SPC"),
        (b"1,2\n", "a.spc", "CSV"),
        ("1\t2\n".encode("utf-16"), "a.xls", "CSV"),
        ("##title=a\n##jcamp-dx=5".encode("utf-16"), "a.txt", "JCAMP-DX"),
    ],
)
def test_signature_takes_precedence_over_suffix(tmp_path, content, name, expected):
    assert registry.select_reader(write_file(tmp_path, content, name)).name == expected


def test_reading_text_imports_no_instrument_reader():
    program = (
        "import sys; from wavepick.engine.spectra.reading import read; read('sample:coffee'); "
        "print([name for name in sys.modules if 'readers.instruments' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
