"""The options of `explore`, in a module without numerical imports so that the CLI starts fast."""

from typing import Annotated, Any

from pydantic import AfterValidator

from wavepick.engine.settings import BandsField, Options, Settings, StringTuple, define_setting

_SECTION = "Exploring"


def _copy_fit_setting(name: str) -> Any:
    field = Settings.model_fields[name]
    return define_setting(
        field.default, _SECTION, str(field.description), unset_text=Settings.get_unset_text(name)
    )


def _validate_single_pipeline(text: str) -> str:
    if text.lower() == "auto":
        raise ValueError("pipelines are compared only in a fit. Give one, such as snv")
    return text


class ExploreOptions(Options):
    """The band, preprocessing, method and component count of `explore`."""

    robust: bool = define_setting(False, _SECTION, "Use ROBPCA, which is robust to outliers.")
    components: int | None = define_setting(
        None,
        _SECTION,
        "Number of components; auto explains 80% of the variance, with 2 to 10.",
        unset_text="auto",
        ge=1,
        le=100,
    )
    preprocess: Annotated[str, AfterValidator(_validate_single_pipeline)] = define_setting(
        "none", _SECTION, "A pipeline such as snv+sg:11:2:1."
    )
    x_from: float | None = _copy_fit_setting("x_from")
    x_to: float | None = _copy_fit_setting("x_to")
    x_exclude: BandsField = _copy_fit_setting("x_exclude")
    exclude: StringTuple = _copy_fit_setting("exclude")
    seed: int = define_setting(0, _SECTION, "Seed of ROBPCA's random directions.", ge=0, lt=2**63)

    @property
    def method(self) -> str:
        return "ROBPCA" if self.robust else "PCA"
