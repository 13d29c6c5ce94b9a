"""The front ends: the command line and the terminal app."""

import os

# Idle OpenBLAS threads spin for 2^n cycles. By default that is a quarter of a short command's
# processor time. It is read when numpy loads, so it is set before anything else is imported.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
