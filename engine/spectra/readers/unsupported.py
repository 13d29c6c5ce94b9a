"""Formats that are recognized but not read, with the way to export from each."""

from dataclasses import dataclass

from wavepick.engine.errors import DataError
from wavepick.engine.spectra.readers.file_content import FileHeader

_OLE = b"\xd0\xcf\x11\xe0"
_ZIP = b"PK\x03\x04"
_HDF5 = b"\x89HDF\r\n\x1a\n"
_SAVE_AS_V7 = "Save it in MATLAB or Octave with save(..., '-v7')."
_WRITE_CSV = "Write the spectra as CSV, one in each row."


@dataclass(frozen=True)
class _UnsupportedFormat:
    """A format that matches if both `prefixes` and `suffixes` do. Empty ones match any file.

    Without `prefixes`, the file must be binary, because text exports often keep the suffix.
    """

    description: str
    hint: str
    prefixes: tuple[bytes, ...] = ()
    suffixes: tuple[str, ...] = ()

    def matches(self, header: FileHeader) -> bool:
        if self.suffixes and header.suffix not in self.suffixes:
            return False
        if self.prefixes:
            return header.data.startswith(self.prefixes)
        return header.is_binary and not header.data.startswith((b"\xff\xfe", b"\xfe\xff"))


def _define_vendor_format(
    description: str, program: str, suffixes: str = "", *prefixes: bytes
) -> _UnsupportedFormat:
    hint = f"Export the spectra from {program} as text."
    return _UnsupportedFormat(description, hint, prefixes, tuple(suffixes.split()))


_AVANTES_SUFFIXES = ".raw8 .rwd8 .abs8 .trm8 .rfl8 .irr8 .rir8 .roh .trm .abs .drk .ref"

_FORMATS = (
    _UnsupportedFormat("a MATLAB 7.3 (HDF5) file", _SAVE_AS_V7, (b"MATLAB 7.3",)),
    _UnsupportedFormat("a MATLAB 7.3 (HDF5) file", _SAVE_AS_V7, (_HDF5,), (".mat",)),
    _UnsupportedFormat(
        "an Octave file", _SAVE_AS_V7, (b"# Created by Oct", b"Octave-1"), (".mat",)
    ),
    _UnsupportedFormat("an HDF5 or netCDF file", _WRITE_CSV, (_HDF5, b"CDF\x01", b"CDF\x02")),
    _UnsupportedFormat("a NumPy archive", "Save the spectra with numpy.save.", (_ZIP,), (".npz",)),
    _UnsupportedFormat("a Python pickle", _WRITE_CSV, (b"\x80",), (".pkl", ".pickle", ".joblib")),
    _UnsupportedFormat("a Parquet or Arrow file", _WRITE_CSV, (b"PAR1\x15", b"ARROW1\0")),
    _UnsupportedFormat("an R data file", _WRITE_CSV, (), (".rds", ".rda", ".rdata")),
    _UnsupportedFormat(
        "an ENVI image or library", _WRITE_CSV, (), (".sli", ".bil", ".bip", ".bsq")
    ),
    _UnsupportedFormat("a PDF document", "Export the spectra as text.", (b"%PDF-",)),
    _UnsupportedFormat("a ZIP archive", "Extract it first.", (_ZIP,), (".zip",)),
    _UnsupportedFormat(
        "a compressed archive", "Extract it first.", (b"\x1f\x8b\x08", b"7z\xbc\xaf", b"Rar!\x1a")
    ),
    _define_vendor_format("an OMNIC series", "OMNIC", "", b"Spectral Exte File"),
    _define_vendor_format("an OMNIC map", "OMNIC Atlus", ".map", b"Spectral "),
    _define_vendor_format("a PerkinElmer image", "SpectrumIMAGE", ".fsm", b"PEPE"),
    _define_vendor_format("a BUCHI NIRCal project", "NIRCal", "", b"NIRCAL Project File"),
    _define_vendor_format("a Shimadzu SPC file", "UVProbe or LabSolutions", ".spc", _OLE),
    _define_vendor_format("a Shimadzu file", "LabSolutions IR or IRsolution", ".ispd .smf"),
    _define_vendor_format("a JASCO file", "Spectra Manager", ".jws .jwb"),
    _define_vendor_format("a Cary file", "Cary WinUV", ".bsw .dsw .bkn .dkn .fbsw .fdsw"),
    _define_vendor_format("an Agilent UV-Vis file", "ChemStation", ".sd .kd"),
    _define_vendor_format("an Agilent FTIR file", "MicroLab or Resolutions Pro", ".a2r .bsp .dmt"),
    _define_vendor_format("a Horiba LabSpec file", "LabSpec", ".l6s .l6m .l6v .ngs .ngc"),
    _define_vendor_format("a WITec project", "WITec Project", "", b"WIT_PRCT", b"WIT_PR06"),
    _define_vendor_format("a Renishaw WiRE 2 file", "WiRE", ".wxd"),
    _define_vendor_format("a Princeton Instruments file", "LightField or WinSpec", ".spe"),
    _define_vendor_format("an Andor file", "Solis", "", b"Andor Technology Multi-Channel"),
    _define_vendor_format("an Avantes binary file", "AvaSoft", _AVANTES_SUFFIXES),
    _define_vendor_format("an Ocean ProcSpec file", "OceanView or SpectraSuite", ".procspec"),
    _define_vendor_format("a VIAVI MicroNIR file", "MicroNIR Pro", ".sam"),
    _define_vendor_format("a FOSS NSAS file", "Vision", ".da"),
    _define_vendor_format("an Unscrambler project", "The Unscrambler", ".unsb .00d"),
    _define_vendor_format("a SIMCA project", "SIMCA", ".usp"),
    _define_vendor_format("an Origin project", "Origin", ".opj .opju"),
)


def check_supported(name: str, header: FileHeader) -> None:
    """Raise DataError if `header` is that of a known format that no reader supports."""
    for file_format in _FORMATS:
        if file_format.matches(header):
            raise DataError(
                f"{name} is {file_format.description}, which is not read.", hint=file_format.hint
            )
