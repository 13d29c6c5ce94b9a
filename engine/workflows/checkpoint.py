"""The state of an unfinished fit, kept on disk so that it can resume."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
lazy from importlib.metadata import version

import msgpack

from wavepick.engine.errors import FileError, Parameter, SettingsError
from wavepick.engine.models.method import HeldOutPredictions, MethodResult
from wavepick.engine.progress import SizeFinished
from wavepick.engine.search.ranking import SearchState, SubsetRanking
from wavepick.engine.settings import EXECUTION_SECTION, Settings
from wavepick.engine.store.codec import UnknownNameError, build_codec
from wavepick.engine.store.fit_file import has_valid_checksum, pack_with_checksum
from wavepick.engine.store.schema import FIT_SCHEMA, RecordSchema, Schema
from wavepick.engine.utils import files
from wavepick.engine.validation.partition import PartitionedDataset

SUFFIX = ".checkpoint"
_RESTART_HINT = t"To start again, omit {Parameter('resume')} and give {Parameter('replace', True)}."


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """`fingerprint` is everything that determines the result. The other keys are job indices."""

    fingerprint: dict[str, str]
    finished_jobs: dict[int, MethodResult] = field(default_factory=dict)
    search_states: dict[int, dict[str, SearchState]] = field(default_factory=dict)


# Separate from FIT_SCHEMA, so that opening a fit file does not import the search.
CHECKPOINT_SCHEMA: Schema = {
    **FIT_SCHEMA,
    Checkpoint: RecordSchema(
        "Checkpoint",
        "identity finished searches",
        renamed={
            "identity": "fingerprint",
            "finished": "finished_jobs",
            "searches": "search_states",
        },
    ),
    MethodResult: RecordSchema(
        "JobResult", "models notes coverage held_out sizes", renamed={"sizes": "size_events"}
    ),
    HeldOutPredictions: RecordSchema(
        "HeldOut", "predictions spreads", renamed={"spreads": "error_scales"}
    ),
    SizeFinished: RecordSchema(
        "SizeFinished",
        "size best_r2 mean_r2 prediction",
        renamed={"prediction": "mean_sort_metric"},
    ),
    SearchState: RecordSchema(
        "SearchState",
        "best order widest nodes",
        renamed={
            "best": "ranking",
            "order": "column_order",
            "widest": "max_union_size",
            "nodes": "pending_nodes",
        },
    ),
    SubsetRanking: RecordSchema("Ranking", "sets scores", renamed={"sets": "subsets"}),
}


def compute_fingerprint(dataset: PartitionedDataset) -> dict[str, str]:
    """Return, by setting name or description, each input that determines the result of a fit."""
    return {
        "the data": dataset.data.compute_sha256(),
        "the excluded samples": repr(sorted(dataset.exclusions)),
        "wavepick's version": version("wavepick"),
        **{
            name: dataset.settings.format_value(name)
            for name in Settings.model_fields
            if Settings.get_section(name) != EXECUTION_SECTION
        },
    }


def build_checkpoint_name(dataset: PartitionedDataset) -> str:
    """Return a file name that is unique to the data and settings of `dataset`."""
    return hashlib.sha256(repr(compute_fingerprint(dataset)).encode()).hexdigest()[:24] + SUFFIX


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    """Write a snapshot of `checkpoint` to `path` atomically, while jobs continue to update it."""
    # Searches are copied first, so a job that finishes meanwhile is in one copy or the other.
    search_states = {
        job_index: states.copy() for job_index, states in checkpoint.search_states.copy().items()
    }
    snapshot = Checkpoint(checkpoint.fingerprint, checkpoint.finished_jobs.copy(), search_states)
    document = {
        "format": "wavepick checkpoint",
        "state": build_codec(Checkpoint, CHECKPOINT_SCHEMA).encode([snapshot]),
    }
    files.write_bytes(path, pack_with_checksum(document), replace=True)


def load_checkpoint(path: Path, fingerprint: dict[str, str]) -> Checkpoint:
    """Return the checkpoint at `path`. Raise WavepickError unless it has `fingerprint`."""
    if not path.exists():
        raise FileError(
            f"There is nothing to resume: {path} does not exist.",
            hint=t"Name the same output as before, or omit {Parameter('resume')}.",
        )
    content = files.read_bytes(path)
    codec = build_codec(Checkpoint, CHECKPOINT_SCHEMA)
    try:
        document = msgpack.unpackb(content, unicode_errors="surrogatepass")
        if not has_valid_checksum(content):
            raise ValueError("the checksum does not match")
        checkpoint: Checkpoint = codec.decode(document["state"])[0]
    except (ValueError, TypeError, LookupError, UnknownNameError) as error:
        reason = f"{path.name} is damaged, or is not a checkpoint."
        raise FileError(reason, hint=_RESTART_HINT) from error
    for key, value in fingerprint.items():
        saved_value = checkpoint.fingerprint.get(key)
        if saved_value != value:
            difference = t"{key} changed"
            if key in Settings.model_fields:
                difference = t"{Parameter(key)} was {saved_value!r}"
            raise SettingsError(
                t"{path.name} is from another fit: {difference}.",
                hint=t"Give the same data and settings as before. {_RESTART_HINT}",
            )
    return checkpoint
