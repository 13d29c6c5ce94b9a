"""Prediction of new spectra, calibration transfer and calibration update."""

from wavepick.engine.prediction.predicting import predict
from wavepick.engine.prediction.replicates import Averaging
from wavepick.engine.prediction.results import Flag, Predictions

__all__ = ["Averaging", "Flag", "Predictions", "predict"]
