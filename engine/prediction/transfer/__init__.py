"""Calibration transfer to a second instrument, from samples that both have measured."""

from wavepick.engine.prediction.transfer.options import TransferOptions
from wavepick.engine.prediction.transfer.transferring import transfer

__all__ = ["TransferOptions", "transfer"]
