"""Neighbours, spanning trees, spines and the predictors built on them."""
