"""The in-memory state: the open data, the raw settings, the exclusions and the fits."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from wavepick.engine.errors import FileError
from wavepick.engine.models.fit_result import Fit
from wavepick.engine.settings import Settings
from wavepick.engine.spectra.dataset import Spectra
from wavepick.engine.spectra.options import ReadOptions
from wavepick.engine.store import SUFFIX
from wavepick.engine.utils.files import is_same_file
from wavepick.tui.app.option_parsing import format_options, parse_options
from wavepick.tui.app.state.preferences import PredictionPreset
from wavepick.tui.app.workers.background_tasks import BackgroundTaskCache
from wavepick.tui.app.workers.fit_job import FitJob


def get_file_version(path: Path) -> tuple[int, int] | None:
    """Return the modification time and size of `path`, or None if it is no file."""
    if not path.is_file():
        return None
    status = path.stat()
    return status.st_mtime_ns, status.st_size


@dataclass
class FitViewState:
    """A fit, its file, and the state of its model list.

    Attributes:
        path: The fit file, if there is one.
        saved_fit: The fit that `path` contains.
        rank: The rank of the model under the cursor.
        shows_answer: Whether the list has only the finalists, if the fit has an answer.
        target: The reference that is displayed for models with several.
        autosave_path: The recovery copy, which exists until the fit is saved or discarded.
        file_version: The version of `path` when this window last read or wrote it.
    """

    fit: Fit
    path: Path | None = None
    saved_fit: Fit | None = None
    rank: int | None = None
    sort_key: str = "rank"
    is_reversed: bool = False
    filter_text: str = ""
    shows_answer: bool = True
    target: str = ""
    autosave_path: Path | None = None
    file_version: tuple[int, int] | None = None

    @property
    def is_unsaved(self) -> bool:
        return self.fit is not self.saved_fit


@dataclass
class AppState:
    """The state of one open data source, which outlives the screens.

    Attributes:
        source: The path or sample name, as on the command line.
        read_options: The raw read options, or None if `source` is a fit file.
        form_values: The raw values of the Settings form.
        exclusions: The reason for each sample id that the next fit excludes.
        undo_stack: Earlier values of `exclusions`.
        alternate_state: The fit before the current one; a whole AppState if it has other data.
        is_viewing_previous: Whether the two are swapped, so that `alternate_state` is the newer.
        previous_fit: The fit that an update extended. Each fit of `data` is compared with it.
        report_path: The file that a summary was last written to.
        specific_models_path: The file that a specific model was last appended to.
        last_topics: The last selected topic of Explore and Diagnostics, by screen title.
    """

    data: Spectra
    source: str
    read_options: dict[str, str] | None
    form_values: dict[str, str] = field(default_factory=lambda: format_options(Settings()))
    exclusions: dict[str, str] = field(default_factory=dict)
    undo_stack: list[dict[str, str]] = field(default_factory=list)
    job: FitJob | None = None
    fit_state: FitViewState | None = None
    alternate_state: FitViewState | AppState | None = None
    is_viewing_previous: bool = False
    previous_fit: Fit | None = None
    prediction_preset: PredictionPreset = field(default_factory=PredictionPreset)
    tab_index: int = 0
    confidence_level: float = 0.95
    summary_options: dict[str, str] = field(default_factory=dict)
    use_colour: bool = True
    report_path: Path | None = None
    specific_models_path: Path | None = None
    explore_options: dict[str, str] = field(default_factory=dict)
    diagnostic_options: dict[str, str] = field(default_factory=dict)
    transfer_options: dict[str, str] = field(default_factory=dict)
    last_topics: dict[str, str] = field(default_factory=dict)
    tasks: BackgroundTaskCache = field(default_factory=BackgroundTaskCache)

    @classmethod
    def from_fit_state(cls, fit_state: FitViewState, source: str) -> Self:
        state = cls(fit_state.fit.data, source, None, format_options(fit_state.fit.settings))
        state.set_current_fit(fit_state, {})
        return state

    def derive_state(self, fit_state: FitViewState, name_suffix: str) -> AppState:
        """Return the state for `fit_state`, the result of updating or transferring this fit."""
        self.tasks.stop_all()
        state = AppState.from_fit_state(fit_state, f"{self.file_stem}-{name_suffix}{SUFFIX}")
        state.confidence_level = self.confidence_level
        state.summary_options = self.summary_options
        state.use_colour = self.use_colour
        state.alternate_state = self
        self.alternate_state = None
        return state

    def swap_fits(self) -> AppState:
        """Exchange the current and the alternate fit, and return the state to display."""
        alternate = self.alternate_state
        is_viewing_previous = not self.is_viewing_previous
        if isinstance(alternate, AppState):
            self.tasks.stop_all()
            alternate.alternate_state = self
            self.alternate_state = None
            alternate.is_viewing_previous = is_viewing_previous
            return alternate
        assert alternate is not None
        self.set_exclusions(dict(alternate.fit.exclusions))
        self.fit_state, self.alternate_state = alternate, self.fit_state
        self.is_viewing_previous = is_viewing_previous
        return self

    @property
    def unsaved_newer_fit(self) -> Fit | None:
        """The newer fit, if it is unsaved and the previous fit is displayed."""
        newer = self.alternate_state
        if isinstance(newer, AppState):
            newer = newer.fit_state
        return newer.fit if self.is_viewing_previous and newer and newer.is_unsaved else None

    def check_output_path(self, path: Path, *, is_fit: bool) -> None:
        """Raise FileError if `path` is an open data file, or an open fit file unless `is_fit`."""
        fit_paths = [self.fit_state.path] if self.fit_state else []
        if isinstance(self.alternate_state, AppState):
            self.alternate_state.check_output_path(path, is_fit=is_fit)
        elif self.alternate_state:
            fit_paths.append(self.alternate_state.path)
        if self.read_options is None:
            fit_paths.append(Path(self.source))
        else:
            data_paths = filter(None, [self.source, self.parsed_read_options.references])
            if any(is_same_file(path, Path(name).expanduser()) for name in data_paths):
                raise FileError(f"{path} is an open data file.", hint="Choose another name.")
        if not is_fit and any(is_same_file(path, fit_path) for fit_path in fit_paths if fit_path):
            raise FileError(f"{path} is an open fit file.", hint="Choose another name.")

    def get_autosave_paths(self) -> set[Path | None]:
        """Return the autosave paths of the running job and of the fits that Review can show."""
        paths = {owner.autosave_path for owner in (self.job, self.fit_state) if owner}
        if isinstance(self.alternate_state, AppState):
            paths |= self.alternate_state.get_autosave_paths()
        elif self.alternate_state:
            paths.add(self.alternate_state.autosave_path)
        return paths

    def set_current_fit(
        self, fit_state: FitViewState, submitted_exclusions: dict[str, str]
    ) -> None:
        """Make `fit_state` current. Changes since `submitted_exclusions` stay pending."""
        self.alternate_state = self.fit_state
        self.fit_state = fit_state
        self.is_viewing_previous = False
        restored_ids = submitted_exclusions.keys() - self.exclusions.keys()
        applied_exclusions = {
            sample_id: reason
            for sample_id, reason in fit_state.fit.exclusions.items()
            if sample_id not in restored_ids
        }
        self.exclusions = applied_exclusions | self.exclusions
        # These settings are now part of `exclusions`, from which a sample can be restored.
        self.form_values.update(exclude="", exclude_file=Settings.get_unset_text("exclude_file"))

    def set_exclusions(self, exclusions: dict[str, str]) -> None:
        """Replace the exclusions, recording the old ones for undo."""
        self.undo_stack.append(self.exclusions)
        self.exclusions = exclusions

    @property
    def pending_exclusion_count(self) -> int:
        """The number of samples excluded or restored since the current fit."""
        fitted_exclusions = self.fit_state.fit.exclusions if self.fit_state else {}
        return len(self.exclusions.keys() ^ fitted_exclusions.keys())

    @property
    def parsed_read_options(self) -> ReadOptions:
        return parse_options(ReadOptions, self.read_options or {})[0]

    @property
    def absolute_source(self) -> str:
        """`source`, independent of the working directory."""
        is_sample = self.source.startswith("sample:")
        return self.source if is_sample else str(Path(self.source).resolve())

    @property
    def can_be_reopened(self) -> bool:
        """Whether the data are in a file. Those of an unsaved update or transfer are not."""
        return self.read_options is not None or Path(self.source).exists()

    @property
    def file_stem(self) -> str:
        """The prefix for suggested file names."""
        return Path(self.source.removeprefix("sample:")).resolve().stem or "wavepick"
