"""The data and settings of `fit` and `estimate`."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import click

from wavepick.engine.models.fit_result import Fit
from wavepick.engine.prediction.alignment import get_default_read_options
from wavepick.engine.prediction.update import check_refittable
from wavepick.engine.settings import Settings, format_flag, read_toml
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.spectra.reading import read
from wavepick.engine.store import is_fit_file, load
from wavepick.engine.workflows.updating import prepare_update
from wavepick.tui.cli.data_input import check_no_extra_inputs, print_data_summary
from wavepick.tui.cli.flags import add_flags


class FitInputs(NamedTuple):
    """The arguments of `prepare_dataset`, and the fit being updated if there is one."""

    data: Spectra | Fit
    settings: Settings
    previous_fit: Fit | None = None

    @property
    def spectra(self) -> Spectra:
        return self.data.data if isinstance(self.data, Fit) else self.data


def add_fit_flags(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags that give the command `config`, `setting_values` and `read_options`."""
    config_option = click.option(
        "--config", metavar="FILE", help="TOML settings; flags win over it."
    )
    return config_option(
        add_flags(Settings, "setting_values")(add_flags(ReadOptions, "read_options")(function))
    )


def resolve_settings(
    config: str | None, setting_values: dict[str, Any], previous_fit: Fit | None = None
) -> Settings:
    """Merge the settings. Flags override the file `config`, which overrides `previous_fit`."""
    inherited = previous_fit.settings.model_dump() if previous_fit else {}
    return Settings(**{**inherited, **(read_toml(config) if config else {}), **setting_values})


def load_fit_inputs(
    sources: Sequence[str],
    config: str | None,
    setting_values: dict[str, Any],
    read_options: dict[str, Any],
) -> FitInputs:
    """Read `sources`, which are spectra, a fit file or both, and print a summary."""
    fit_files = list(filter(is_fit_file, sources))
    if fit_files:
        data_sources = [source for source in sources if source not in fit_files]
        unused_flags = [] if data_sources else list(map(format_flag, read_options))
        check_no_extra_inputs(fit_files[0], [*fit_files[1:], *unused_flags])
        fit = load(fit_files[0])
        settings = resolve_settings(config, setting_values, fit)
        if data_sources:
            new_spectra = read(data_sources, **get_default_read_options(fit.data) | read_options)
            inputs = FitInputs(prepare_update(fit, new_spectra), settings, fit)
        else:
            check_refittable(fit)
            inputs = FitInputs(fit, settings)
    else:
        settings = resolve_settings(config, setting_values)
        inputs = FitInputs(read(sources, **read_options), settings)
    print_data_summary(inputs.spectra)
    return inputs
