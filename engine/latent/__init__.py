"""Latent-variable methods (PCA, PCR, PLS and variants), variable selection and diagnostics."""
