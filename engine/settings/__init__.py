"""The settings of a fit, and the base class and field types of every group of options."""

from wavepick.engine.settings.field_types import BandsField, StringTuple
from wavepick.engine.settings.fitting import (
    EXECUTION_SECTION,
    MAX_STEPWISE_SIZE,
    FactorRule,
    FactorValidation,
    Settings,
    SortKey,
    ValidationScheme,
    read_toml,
)
from wavepick.engine.settings.options import Options, define_setting, format_flag

__all__ = [
    "EXECUTION_SECTION",
    "MAX_STEPWISE_SIZE",
    "BandsField",
    "FactorRule",
    "FactorValidation",
    "Options",
    "Settings",
    "SortKey",
    "StringTuple",
    "ValidationScheme",
    "define_setting",
    "format_flag",
    "read_toml",
]
