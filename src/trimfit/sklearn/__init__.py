"""Estimators for scikit-learn, which must be installed."""

from trimfit.sklearn._filters import KTAPARegressor, TAPARegressor

__all__ = ["KTAPARegressor", "TAPARegressor"]
