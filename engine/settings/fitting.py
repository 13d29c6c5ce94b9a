"""The settings of a fit: the one source of the flags, the form, the TOML keys and the docs."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationInfo, field_validator

from wavepick.engine.errors import Message, Parameter
from wavepick.engine.settings import field_types, toml
from wavepick.engine.settings.field_types import (
    BandsField,
    FiltersField,
    MethodsField,
    SizesField,
    StringTuple,
)
from wavepick.engine.settings.options import Options, define_setting

MAX_STEPWISE_SIZE = 12

SortKey = Literal[
    "pred_r2",
    "pred_se",
    "pred_f",
    "pred_aicc",
    "pred_bic",
    "pred_mdl",
    "pred_dof",
    "avg_err",
    "median_err",
    "q1_err",
    "q2_err",
    "q3_err",
    "q4_err",
    "q5_err",
]
ValidationScheme = Literal["loo", "kfold", "random-average", "random-worst"]
FoldOrder = Literal["random", "contiguous", "interleaved"]
FactorRule = Literal["minimum", "one-sigma", "randomisation"]
FactorValidation = Literal["same", "loo", "kfold", "monte-carlo", "leverage"]

MAIN_SECTION = "Main"
ROWS_SECTION = "Rows"
SEARCH_SECTION = "Search"
EXTRA_MODELS_SECTION = "More models"
LATENT_SECTION = "Latent models"
VALIDATION_SECTION = "Validation"
EXECUTION_SECTION = "Running"


class Settings(Options):
    """The immutable settings of a fit. Each field is a keyword; docs/settings.md lists them.

    Raises:
        SettingsError: If a keyword is unknown or its value is invalid.
    """

    y: StringTuple = define_setting(
        (), MAIN_SECTION, "The reference column. Rows without a value are excluded."
    )
    method: MethodsField = define_setting(
        "auto",
        MAIN_SECTION,
        "auto compares the wavelength search, gp and pls. Or name methods, as in glm,pls; or all.",
    )
    x_from: float | None = define_setting(
        None, MAIN_SECTION, "First wavelength of the band to use.", unset_text="all"
    )
    x_to: float | None = define_setting(
        None, MAIN_SECTION, "Last wavelength of the band to use.", unset_text="all"
    )
    spacing: int | None = define_setting(
        None,
        MAIN_SECTION,
        "Search every nth column; auto leaves at most 250.",
        unset_text="auto",
        ge=1,
    )
    sizes: SizesField = define_setting(
        "1-8", MAIN_SECTION, "Numbers of wavelengths to search exactly, such as 1-4,6."
    )
    filters: FiltersField = define_setting(
        "100,100,100,100,70,50,40,30",
        MAIN_SECTION,
        "Percentage of the columns searched at each size, or all.",
    )
    preprocess: StringTuple = define_setting(
        ("none",),
        MAIN_SECTION,
        "A pipeline such as snv+sg:11:2:1; give several to compare them.",
        min_length=1,
    )

    group: str | None = define_setting(
        None,
        ROWS_SECTION,
        "Column that groups replicate scans in every split; or none.",
        unset_text="auto",
    )
    test: str | None = define_setting(
        None,
        ROWS_SECTION,
        "The test set: COLUMN=VALUE, a file, or kennard-stone:25%.",
        unset_text="none",
    )
    exclude: StringTuple = define_setting(
        (), ROWS_SECTION, "Ids of samples to exclude, separated by commas."
    )
    exclude_file: str | None = define_setting(
        None,
        ROWS_SECTION,
        "File of samples to exclude: an id and a reason on each line.",
        unset_text="none",
    )
    y_min: float | None = define_setting(
        None, ROWS_SECTION, "Exclude rows with a lower reference value.", unset_text="none"
    )
    y_max: float | None = define_setting(
        None, ROWS_SECTION, "Exclude rows with a higher reference value.", unset_text="none"
    )
    include_below: float | None = define_setting(
        None,
        ROWS_SECTION,
        "Always include rows below this reference value, such as blanks.",
        unset_text="none",
    )
    weight_power: float = define_setting(
        0.0, ROWS_SECTION, "Weight each row by 1/y to this power; 0 is unweighted.", ge=-4, le=4
    )

    x_exclude: BandsField = define_setting(
        (), SEARCH_SECTION, "A band to exclude, such as 1900-1950."
    )
    x_include: StringTuple = define_setting(
        (), SEARCH_SECTION, "Wavelengths that every searched model includes, such as 930,1040."
    )
    candidates: Literal["all", "t2", "uve"] = define_setting(
        "all", SEARCH_SECTION, "Search only the wavelengths that this selection keeps."
    )
    evaluate: int = define_setting(
        1000,
        SEARCH_SECTION,
        "Best models by r2, for each size, that are validated.",
        ge=1,
        le=100_000,
    )
    keep: int = define_setting(
        100, SEARCH_SECTION, "Validated models that are kept for each size.", ge=1, le=100_000
    )
    sort: SortKey = define_setting(
        "pred_r2", SEARCH_SECTION, "The statistic by which models are kept and ranked."
    )
    min_t: float = define_setting(
        2.0, SEARCH_SECTION, "Minimum absolute t of each wavelength; 0 disables the rule.", ge=0
    )
    refit: bool = define_setting(
        True, SEARCH_SECTION, "Refine wavelengths among the columns that the spacing skipped."
    )

    stepwise: bool = define_setting(
        True, EXTRA_MODELS_SECTION, "Extend the best models by stepwise regression."
    )
    max_predictors: int = define_setting(
        12,
        EXTRA_MODELS_SECTION,
        "Maximum number of wavelengths in a stepwise model.",
        ge=1,
        le=MAX_STEPWISE_SIZE,
    )
    t_enter: float = define_setting(
        2.5,
        EXTRA_MODELS_SECTION,
        "Absolute t that a wavelength needs to enter a stepwise model.",
        gt=0,
    )
    t_remove: float = define_setting(
        2.0,
        EXTRA_MODELS_SECTION,
        "Absolute t below which a wavelength leaves a stepwise model.",
        ge=0,
    )
    components: int | None = define_setting(
        None,
        EXTRA_MODELS_SECTION,
        "Solve larger models on this many principal components.",
        unset_text="off",
        ge=1,
        le=MAX_STEPWISE_SIZE,
    )
    sparse_pls: bool = define_setting(
        True, EXTRA_MODELS_SECTION, "Add averages of the kept models."
    )
    specific: str | None = define_setting(
        None,
        EXTRA_MODELS_SECTION,
        "File of models that are always listed, or one such as 2,912,930.",
        unset_text="none",
    )

    factors: int = define_setting(
        20,
        LATENT_SECTION,
        "Maximum factor count; one model is listed for each count.",
        ge=1,
        le=100,
    )
    factor_rule: FactorRule = define_setting(
        "minimum", LATENT_SECTION, "Rule that selects the factor count from the validation errors."
    )
    factor_validation: FactorValidation = define_setting(
        "same", LATENT_SECTION, "Validation for the factor rule; same uses the validation setting."
    )
    t2_limit: Literal["beta", "f"] = define_setting(
        "beta", LATENT_SECTION, "Distribution for the limit of the T2 selection."
    )
    t2_alpha: float | None = define_setting(
        None,
        LATENT_SECTION,
        "Significance level of the T2 selection; auto tunes it.",
        unset_text="auto",
        gt=0,
        lt=1,
    )
    uve_percentile: float = define_setting(
        100.0,
        LATENT_SECTION,
        "UVE cutoff, as a percentile of the noise columns' stability.",
        ge=50,
        le=100,
    )
    hidden_units: int | None = define_setting(
        None,
        LATENT_SECTION,
        "Hidden units of the network; auto is one for each score, up to 3.",
        unset_text="auto",
        ge=1,
        le=20,
    )
    class_alpha: float = define_setting(
        0.025,
        LATENT_SECTION,
        "Fraction of its true members that a class may reject.",
        ge=1e-6,
        le=0.5,
    )

    validation: ValidationScheme = define_setting(
        "loo", VALIDATION_SECTION, "Validation scheme for each model's prediction statistics."
    )
    folds: int = define_setting(10, VALIDATION_SECTION, "Folds of the k-fold validation.", ge=2)
    fold_order: FoldOrder = define_setting(
        "random", VALIDATION_SECTION, "How k-fold assigns samples to folds."
    )
    test_size: int | None = define_setting(
        None,
        VALIDATION_SECTION,
        "Rows in each random sample; auto is a third.",
        unset_text="auto",
        ge=1,
    )
    repeats: int = define_setting(
        10, VALIDATION_SECTION, "Number of random samples.", ge=1, le=10_000
    )
    nested: int = define_setting(
        5,
        VALIDATION_SECTION,
        "Outer folds that repeat the whole fit; 0 disables them.",
        ge=0,
        le=1000,
    )
    seed: int = define_setting(0, VALIDATION_SECTION, "Seed of every random split.", ge=0, lt=2**63)

    workers: int | None = define_setting(
        None, EXECUTION_SECTION, "Processor cores to use.", unset_text="all", ge=1, le=1024
    )
    cluster: str | None = define_setting(
        None,
        EXECUTION_SECTION,
        "Address of a dask scheduler on a trusted network.",
        unset_text="none",
    )
    progress_r2max: float = define_setting(
        1.0, EXECUTION_SECTION, "Upper limit of the progress chart's r2 axis.", gt=0, le=1
    )
    progress_average: int = define_setting(
        10, EXECUTION_SECTION, "Number of best fits that the progress statistics average.", ge=1
    )

    @field_validator("t_remove")
    @classmethod
    def _validate_t_remove(cls, value: float, info: ValidationInfo) -> float:
        t_enter = info.data.get("t_enter")
        if t_enter is not None and value >= t_enter:
            raise ValueError(
                Message(t"it must be below {Parameter('t_enter')}, which is {t_enter:g}")
            )
        return value

    @field_validator("y_max")
    @classmethod
    def _validate_y_max(cls, value: float | None, info: ValidationInfo) -> float | None:
        y_min = info.data.get("y_min")
        if value is not None and y_min is not None and value <= y_min:
            raise ValueError(Message(t"it must be above {Parameter('y_min')}, which is {y_min:g}"))
        return value

    @field_validator("nested")
    @classmethod
    def _validate_nested(cls, value: int) -> int:
        if value in (1, 2):
            raise ValueError("give 3 folds or more, or 0 for none")
        return value

    @property
    def methods(self) -> tuple[str, ...]:
        """The unique names in `method`, in lower case. The method registry validates them."""
        return field_types.parse_methods(self.method)

    @property
    def searched_sizes(self) -> tuple[int, ...]:
        """The model sizes in `sizes`, ascending."""
        return field_types.parse_sizes(self.sizes)

    @property
    def filter_percentages(self) -> tuple[float, ...]:
        """The percentages in `filters`, indexed by model size - 1."""
        return field_types.parse_filters(self.filters)

    @property
    def excluded_bands(self) -> tuple[tuple[float, float], ...]:
        """The lower and upper limit of each band in `x_exclude`."""
        return tuple(map(field_types.parse_band, self.x_exclude))

    @classmethod
    def read(cls, path: str | Path, **overrides: Any) -> Self:
        """Return the settings in a TOML file.

        Args:
            path: The TOML file.
            **overrides: Settings that take precedence over those in the file.
        """
        return cls(**{**read_toml(path), **overrides})

    def save(self, path: str | Path, *, replace: bool = False) -> None:
        """Write every setting except `cluster` as TOML, with its description as a comment.

        Args:
            path: The file to write.
            replace: Whether to overwrite an existing file.
        """
        toml.write_values(self, path, replace=replace)


def read_toml(path: str | Path) -> dict[str, Any]:
    """Return the values in the settings file at `path` by name, without any defaults."""
    return toml.read_values(Settings, path)
