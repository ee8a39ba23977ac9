"""Fitting a model: one Lightning module, fed by whole frames or by sparse examples."""
