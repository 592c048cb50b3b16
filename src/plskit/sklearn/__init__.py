"""Estimators for scikit-learn: thin adapters over plskit's functions."""

from plskit._data.extras import needs

with needs("sklearn", "scikit-learn"):
    from plskit.sklearn._blend import BlendRegressor
    from plskit.sklearn._drop_in import PLSRegression
    from plskit.sklearn._estimators import PCR, PLS
    from plskit.sklearn._validating import PLSCV, PLSDA

__all__ = ["PCR", "PLS", "PLSCV", "PLSDA", "BlendRegressor", "PLSRegression"]
