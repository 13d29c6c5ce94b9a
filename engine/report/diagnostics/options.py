"""The options of the diagnostics."""

from typing import Literal

from wavepick.engine.settings import Options, define_setting

_SECTION = "Diagnosing"


class DiagnosticOptions(Options):
    """The validation scheme and the permutation count of the diagnostics."""

    factor_validation: Literal["fit", "loo", "kfold", "monte-carlo", "leverage"] = define_setting(
        "fit", _SECTION, "The factor curve's validation; fit takes the fit's own setting."
    )
    shuffles: int = define_setting(
        199, _SECTION, "Shuffles of the reference, for cvd-sd and chance.", ge=19, le=9999
    )
