"""Estimators for scikit-learn, which must be installed."""

from trimfit.sklearn._filters import KTAPARegressor, TAPARegressor
from trimfit.sklearn._regression import RobustRegressor

__all__ = ["KTAPARegressor", "RobustRegressor", "TAPARegressor"]
