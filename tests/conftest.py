"""Settings for the whole test run."""

import os

# The tests run in one process for each core, where BLAS threads would only wait for each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
