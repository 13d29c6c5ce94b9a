"""The options of a transfer, from which the flags and the app's form are generated."""

from typing import Literal

from wavepick.engine.settings import Options, define_setting

SECTION = "Transfer"


class TransferOptions(Options):
    """The correction method, the standards and the PDS parameters of a transfer."""

    method: Literal["auto", "bias", "slope", "pds"] = define_setting(
        "auto", SECTION, "The correction; auto chooses by cross-validation on the standards."
    )
    standards: str | None = define_setting(
        None,
        SECTION,
        "How many samples to use as standards, or their ids: 30 or A,B,C.",
        unset_text="all",
    )
    window: int | None = define_setting(
        None,
        SECTION,
        "PDS: wavelengths on each side of a column; 5 with --method pds.",
        unset_text="auto",
        ge=0,
        le=50,
    )
    factors: int | None = define_setting(
        None,
        SECTION,
        "PDS: PLS factors in each window; 2 with --method pds.",
        unset_text="auto",
        ge=1,
        le=20,
    )
    resample: bool = define_setting(
        False, SECTION, "Interpolate spectra that have other wavelengths."
    )
