"""The model kinds that validation and reports treat specially. Other kinds need no entry."""

SEARCH_KIND = "GLM"
STEPWISE_KIND = "Step"
SPARSE_KIND = "Sparse"
"""An average of searched models of one size."""
SPECIFIC_KIND = "Specific"
"""A model on wavelengths that the user named."""
STACK_KIND = "Stack"
"""A weighted mean of the best models of several methods or pipelines."""
GP_KIND = "GP"
"""The Gaussian-process ensemble. Like a Stack, it has a StackingPredictor."""
LINEAR_GP_KIND = "GP-linear"
SIMCA_KIND = "SIMCA"
"""A model of each class by itself. Its scores are distances, so it is never stacked."""
PLS_KIND = "PLS"
"""The baseline that a fit's other models are compared with."""

SUBSET_KINDS = (SEARCH_KIND, STEPWISE_KIND)
"""Least squares on a few wavelengths that a search chose."""
WAVELENGTH_KINDS = (*SUBSET_KINDS, SPARSE_KIND, SPECIFIC_KIND)
"""Every kind of the direct-wavelength method."""
