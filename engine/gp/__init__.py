"""The Gaussian-process ensemble: arrays in, plain-data records out."""
