"""The contract of a method: a function from a training set and settings to models.

Nested validation reruns a method in each fold without knowing which one it is.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Event
from typing import Literal, Self

from wavepick.engine.models.fit_result import SearchCoverage
from wavepick.engine.models.model import Model, ModelFamily
from wavepick.engine.parallel.scheduler import TaskScheduler
from wavepick.engine.preprocessing.pipeline import PreprocessingPipeline
from wavepick.engine.preprocessing.rounding import simulate_rounding_errors
from wavepick.engine.progress import SizeFinished
from wavepick.engine.search.ranking import SearchState
from wavepick.engine.settings import Settings
from wavepick.engine.utils.arrays import FloatArray, IntArray

FamilyTargetKey = tuple[ModelFamily, str]
"""A model family and the name of one of its targets."""


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The rows that a method may learn from.

    Attributes:
        x: Shape (rows, len(pipeline.output_axis)). `pipeline` was fitted to these rows only.
        y: Shape (rows, targets), finite.
        groups: Shape (rows,), numbered from 0. The method's own validation keeps each group whole.
        spectra: The rows before preprocessing. Without them, rounding is estimated from `x`.
    """

    x: FloatArray
    y: FloatArray
    targets: tuple[str, ...]
    groups: IntArray
    pipeline: PreprocessingPipeline
    spectra: FloatArray | None = None

    @cached_property
    def rounding_errors(self) -> FloatArray:
        """Simulated rounding errors of `x`, from `simulate_rounding_errors`."""
        if self.spectra is None:
            return simulate_rounding_errors(self.x)
        return simulate_rounding_errors(self.spectra, self.pipeline)

    def select_target(self, target_index: int) -> Self:
        """Return this training set with one target."""
        return replace(self, y=self.y[:, [target_index]], targets=(self.targets[target_index],))


@dataclass(frozen=True)
class FitContext:
    """The services that a fit gives to one call of a method.

    Attributes:
        stop_event: Once it is set, the method returns promptly with the models that are finished.
        is_nested_fold: If true, only the best model of each family is needed, and no notes.
        report_progress: Takes a stage name and the fraction of this call that is done.
        search_states: Where exact searches store their state, and find it after a resume.
        on_runtime_estimate: If given, long searches are only sampled, and it receives the seconds
            that each would take.
    """

    scheduler: TaskScheduler = field(default_factory=lambda: TaskScheduler(1))
    stop_event: Event = field(default_factory=Event)
    is_nested_fold: bool = False
    report_progress: Callable[[str, float], None] = lambda stage, fraction: None
    on_size_finished: Callable[[SizeFinished], None] = lambda event: None
    search_states: dict[str, SearchState] = field(default_factory=dict)
    on_runtime_estimate: Callable[[float], None] | None = None


@dataclass(frozen=True, eq=False)
class HeldOutPredictions:
    """Predictions for held-out rows, and each one's error scale sqrt(1 / weight + leverage)."""

    predictions: FloatArray
    error_scales: FloatArray


@dataclass(frozen=True, eq=False)
class MethodResult:
    """The result of one method on one training set, from the method's call to the checkpoint.

    Attributes:
        models: The best model of each family precedes the family's other models.
        held_out: For a nested fold, what the job runner keeps in place of `models`.
        size_events: The events that the job runner replays after a resume.
    """

    models: list[Model] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    coverage: list[SearchCoverage] = field(default_factory=list)
    held_out: dict[FamilyTargetKey, HeldOutPredictions] = field(default_factory=dict)
    size_events: list[SizeFinished] = field(default_factory=list)


Method = Callable[[TrainingSet, Settings, FitContext], MethodResult]


def estimate_linear_seconds(row_count: int, column_count: int, settings: Settings) -> float:
    """Return the rough cost of a method whose work is proportional to the size of the data."""
    return 0.02 + 2e-7 * row_count * column_count


@dataclass(frozen=True)
class MethodSpec:
    """The declaration of a method, for the method registry.

    Attributes:
        name: What the `method` setting calls it.
        fit: The method. It must be picklable, as it may run in a worker process.
        estimate_seconds: Takes the row count, the column count and the settings, and returns the
            order of magnitude of one call on one core. It selects the backend and weights progress.
        own_settings: The settings that no other method reads, and whose loss a note must mention.
        has_own_preprocessing: Whether it tries the usual pipelines itself, and so skips `auto`'s.
        is_one_class: Whether it models each class by itself. It then needs no second class, and
            takes no part in the nested folds, which compare least-squares errors.
        warm_up: Compiles what `fit` needs, which is slow the first time on a machine.
        count_subsets: Returns the number of wavelength subsets that `fit` would search.
    """

    name: str
    fit: Method
    target_type: Literal["numbers", "classes"] = "numbers"
    supports_weights: bool = False
    estimate_seconds: Callable[[int, int, Settings], float] = estimate_linear_seconds
    own_settings: tuple[str, ...] = ()
    has_own_preprocessing: bool = False
    is_one_class: bool = False
    warm_up: Callable[[], None] | None = None
    count_subsets: Callable[[TrainingSet, Settings], int] | None = None
