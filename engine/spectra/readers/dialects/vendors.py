"""The dialects. Their patterns accept any delimiter, since a spreadsheet may have saved a file."""

from wavepick.engine.spectra.readers.dialects.dialect import Column, Dialect

_GAP = r"[\t,;| ]++"
_END = r"[\t,;| ]*+$"
_NUMBER = r"[-+]?\d++(?:[.,]\d++)?"
_OMNIC_ROW = r"-?\d[.,]\d{6}e[-+]\d{3}[,;\t]-?\d[.,]\d{6}e[-+]\d{3}\n"
_CARY_PAIR = (
    r"(?:Wavelength \(nm\)|Wavenumber \((?:cm-1|1/cm)\))[\t,;]"
    r"(?:Abs|%[TR]|F\(R\)|Log ?\(1/R\)|Intensity \(a\.u\.\))(?=[\t,;]|$)"
)
_AVANTES_HEADINGS = r"^(?=(?:.*[\t,;|])?Wave(?:[\t,;| ]|$))"
_AVANTES_RESULT = "(?:Absorb|Transm|Reflect|Irrad|Scope|Intens|Counts)"
_BWTEK_HEADINGS = rf"^(?:Pixel|Wavelength|Raman Shift){_GAP}.*(?:Raw data|Dark Subtracted) #1"
_BWTEK_RATIO_INPUTS = ("Reference", r"(Absorbance|%TR) #1")
_WASATCH_HEADINGS = rf"^(?:Pixel|Wavelength|Wavenumber){_GAP}.*\b(?:Processed|Raw)\b"
_RENISHAW_HEADINGS = rf"^(?:#\w+{_GAP})*#Wave{_GAP}#Intensity"
_SCIO_HEADINGS = r"[\t,;|]wr_raw_\d"

SPECTRAL_EVOLUTION = Dialect(
    name="Spectral Evolution",
    keyword="Wvl",
    signature=rf"^Data:{_END}\s+.*\bWvl\b",
    suffixes=(".sed",),
    headings=rf"^(?:Chan\S*{_GAP})?Wvl\b",
    axes=(Column("Wvl", "nm"),),
    results=(
        Column(r"Reflect\. %", "percent reflectance"),
        Column(r"Reflect\. \[1[.,]0\]", "reflectance"),
        Column(r"Transm.*%", "percent transmittance"),
        Column(r"Tgt\./Ref\. %", "percent reflectance"),
        Column(r"Tgt\./Ref\..*", "reflectance"),
        Column(r"Absorb.*|-?log.*", "absorbance"),
        Column(r"Rad\. \(Target\)", "radiance"),
        Column(r"Irr\w*\. \(Target\)", "irradiance"),
        Column(r".*\(Target\)", "intensity"),
    ),
    point_count_field=r"^Channels:\W*(\d+)",
)

SVC = Dialect(
    name="SVC",
    keyword="data=",
    signature=r"\A\W*(?:Spectra Vista SIG|GER SIGNATUR)",
    suffixes=(".sig",),
    marker=rf"^data={_END}",
    column_names=("wavelength", "reference", "target", "reflectance"),
    axes=(Column("wavelength", "nm"),),
    results=(Column("reflectance", "percent reflectance"),),
)

AVANTES = Dialect(
    name="Avantes",
    keyword="Wave",
    signature=(
        rf"{_AVANTES_HEADINGS}(?:(?=.*\bDark\b).*\bSample\b"
        rf"|(?=.*{_AVANTES_RESULT}).*\n.*\[nm\])"
    ),
    suffixes=(".ttt", ".trt", ".tat", ".tit"),
    headings=_AVANTES_HEADINGS,
    axes=(Column("Wave", "nm"),),
    results=(
        Column(f"{_AVANTES_RESULT}.*"),
        Column("Sample", "intensity"),
    ),
)

OCEAN = Dialect(
    name="Ocean",
    keyword="<<<<<",
    signature=rf"^>>>>>.*<<<<<.*\n+(?:W{_GAP}| *{_NUMBER}{_GAP}[-\d])",
    suffixes=(".jaz", ".jazirrad"),
    marker="^>>>>>",
    headings=rf"^W{_GAP}",
    axes=(Column("W|x", "nm"),),
    results=(Column("P|y", ""), Column("S", "intensity")),
    axis_unit_field=r"^XAxis mode:(?!\W*Wavelength)(.*)",
    point_count_field=r"^Number of Pixels in .*Spectrum:\W*(\d+)",
)

BWTEK = Dialect(
    name="B&W Tek",
    keyword=" #1",
    signature=_BWTEK_HEADINGS,
    headings=_BWTEK_HEADINGS,
    axes=(
        Column("Wavelength", "nm", requires=_BWTEK_RATIO_INPUTS),
        Column("Raman Shift", "cm-1", excluded_by=r"^laser_wavelength\W+0(?:[.,]0*)?$"),
        Column("Wavelength", "nm"),
        Column("Pixel", ""),
    ),
    results=(
        Column(r"Absorbance #\d+", "absorbance", requires=_BWTEK_RATIO_INPUTS),
        Column(r"%TR #\d+", "percent transmittance", requires=_BWTEK_RATIO_INPUTS),
        Column(r"Dark Subtracted #\d+", "intensity"),
        Column(r"Raw data #\d+", "intensity"),
    ),
)

WASATCH = Dialect(
    name="Wasatch",
    keyword="ENLIGHTEN",
    signature=rf"\AENLIGHTEN Version(?s:.*?){_WASATCH_HEADINGS}",
    headings=_WASATCH_HEADINGS,
    axes=(
        Column("Wavenumber", "cm-1", excluded_by=r"^Technique\W+(?:Absorb|Transm|Reflect)"),
        Column("Wavelength", "nm"),
        Column("Pixel", ""),
    ),
    results=(Column("Processed"), Column("Raw", "intensity")),
    value_unit_field=r"^Technique\W+(Absorbance|Transmission|Reflectance|Raman)",
)

CARY = Dialect(
    name="Cary",
    keyword="Wave",
    signature=(
        r"\A[^\t,;\n]+(?:[\t,;]{2}.*|[\t,;])\n"
        rf"{_CARY_PAIR}(?:[\t,;]{_CARY_PAIR})*{_END}\n\d"
    ),
    layout="pairs",
    headings=rf"^{_CARY_PAIR}",
)

JASCO = Dialect(
    name="JASCO",
    keyword="XYDATA",
    signature=rf"^XUNITS\b(?s:.*?)^XYDATA{_END}\n++(?![\t,;])",
    marker=rf"^XYDATA{_END}",
    axis_unit_field=r"^XUNITS\b(.*)",
    value_unit_field=r"^Y\d?UNITS\b(.*)",
    point_count_field=r"^NPOINTS\W+(\d+)",
)

PERKIN_ELMER = Dialect(
    name="PerkinElmer ASCII",
    keyword="PEDS",
    signature=r"\APE .*ASCII\W+PEDS",
    marker="^#DATA",
    axis_unit_field=r"^#GR\n(.*)",
    value_unit_field=r"^#GR\n.*\n(.*)",
    point_count_field=r"^#GR\n(?:.*\n){6}(\d+)$",
)

OMNIC = Dialect(name="OMNIC CSV", keyword="e+00", signature=rf"\A(?:{_OMNIC_ROW}){{3}}")

HORIBA = Dialect(
    name="Horiba",
    keyword="#AxisUnit",
    signature=r"^#AxisUnit\[1\]=",
    layout="map",
    axis_unit_field=r"^#AxisUnit\[1\]=(.*)",
    value_unit_field=r"^#AxisUnit\[0\]=(.*)",
)

HORIBA_MAP = Dialect(
    name="Horiba map",
    keyword="\t\t",
    # Without a preamble, the sign of a map is a coordinate that its first two points share.
    signature=rf"\A\t\t{_NUMBER}\t.*\n({_NUMBER})\t({_NUMBER})\t.*\n(?:\1|{_NUMBER}\t\2)\t",
    layout="map",
)

RENISHAW = Dialect(
    name="Renishaw text",
    keyword="#Wave",
    signature=_RENISHAW_HEADINGS,
    layout="long",
    headings=_RENISHAW_HEADINGS,
    axes=(Column("#Wave", ""),),
    results=(Column("#Intensity", "intensity"),),
)

SCIO = Dialect(
    name="SCiO",
    keyword="wr_raw_",
    signature=_SCIO_HEADINGS,
    layout="blocks",
    headings=_SCIO_HEADINGS,
    axes=(Column("", "nm"),),
    results=(Column("spectrum", ""),),
)

ASD = Dialect(
    name="ASD text",
    keyword="Text conversion of header file",
    signature=rf"^Wavelength{_GAP}.*\n+ *\d",
    headings=rf"^Wavelength{_GAP}",
    axes=(Column("Wavelength", "nm"),),
    results=(Column(".+", ""),),
    has_id_headings=True,
)

WITEC = Dialect(
    name="WITec",
    keyword="[SpectrumData]",
    signature=r"^\[SpectrumHeader\]",
    marker=r"^\[SpectrumData\]",
    axis_unit_field=r"^XDataKind *=(.*)",
    point_count_field=r"^SpectrumSize *=\W*(\d+)",
    title_field=r"^Title *=(.*)",
)

DIALECTS = (
    SPECTRAL_EVOLUTION,
    SVC,
    AVANTES,
    OCEAN,
    BWTEK,
    WASATCH,
    CARY,
    JASCO,
    PERKIN_ELMER,
    OMNIC,
    HORIBA,
    HORIBA_MAP,
    RENISHAW,
    SCIO,
    ASD,
    WITEC,
)
