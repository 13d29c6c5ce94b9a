"""The input of every exporter: a model, and the data columns that its code takes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wavepick.engine.models.fit_result import Fit
from wavepick.engine.models.model import Model
from wavepick.engine.spectra.axis import Axis
from wavepick.engine.utils.arrays import IntArray


@dataclass(frozen=True, eq=False)
class ExportContext:
    """The model `rank` of `fit`, with the options of `export`."""

    fit: Fit
    rank: int
    uses_full_spectrum: bool
    include_data: bool

    @property
    def model(self) -> Model:
        return self.fit.model(self.rank)

    @property
    def data_name(self) -> str:
        """Empty unless `include_data`: data read from many files take the first sample's name."""
        return self.fit.data.name if self.include_data else ""

    def get_source_columns(self, axis: Axis) -> IntArray:
        """Return the index in the fit's data of each column of the cropped `axis`."""
        index_by_label = {label: index for index, label in enumerate(self.fit.data.axis.labels)}
        return np.array([index_by_label[label] for label in axis.labels], dtype=np.int64)

    @cached_property
    def required_columns(self) -> IntArray:
        """The data columns on which the prediction depends."""
        return self.get_source_columns(self.model.chain.input_axis)[self.model.required_columns]

    @cached_property
    def input_columns(self) -> IntArray:
        """The data columns that the exported function takes, in order."""
        if self.uses_full_spectrum:
            return np.arange(len(self.fit.data.axis))
        return self.required_columns

    @cached_property
    def axis(self) -> Axis:
        """The axis of `input_columns`."""
        return self.fit.data.axis.take(self.input_columns)

    def get_metadata(self) -> dict[str, str]:
        """Return the entries that identify the model in a file's header, by label."""
        model = self.model
        preprocessing = f"{model.preprocess}, included" if model.preprocess != "none" else "none"
        metadata = {
            **self.fit.identity.get_labelled_values(model.targets),
            "Model": f"rank {self.rank}, {model.name}, hash {model.compute_short_hash()}",
            "Data": self.data_name,
            "Classes" if model.classes else "Predicts": ", ".join(model.targets),
            "Preprocessing": preprocessing,
            "Unit of the values": self.fit.data.value_unit,
        }
        return {name: text for name, text in metadata.items() if text}
