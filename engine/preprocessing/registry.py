"""The registry of preprocessing steps."""

from wavepick.engine.preprocessing import (
    absorbance,
    als,
    autoscale,
    block,
    despike,
    detrend,
    emsc,
    msc,
    normalisation,
    resample,
    savitzky_golay,
    snv,
)
from wavepick.engine.preprocessing.definition import StepDefinition

STEPS: dict[str, StepDefinition] = {
    definition.name: definition
    for definition in (
        absorbance.DEFINITION,
        snv.DEFINITION,
        msc.DEFINITION,
        emsc.DEFINITION,
        normalisation.AREA_DEFINITION,
        normalisation.BAND_DEFINITION,
        detrend.DEFINITION,
        als.DEFINITION,
        despike.DEFINITION,
        savitzky_golay.DEFINITION,
        autoscale.DEFINITION,
        block.DEFINITION,
        resample.DEFINITION,
    )
}


def format_step_usage(name: str) -> str:
    """Return the syntax of the step `name`, such as `sg:WINDOW:ORDER:DERIVATIVE`."""
    return ":".join([name, *(parameter.name.upper() for parameter in STEPS[name].parameters)])
