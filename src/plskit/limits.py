"""The textbook control limits, by name.

They assume normal scores and residuals. On real spectra they reject far more good samples than
their level says, so a calibration takes its limits from the out-of-fold rows instead.
"""

import numpy as np
from numpy.typing import ArrayLike

from plskit._data.options import fraction

__all__ = ["spe_chi2", "spe_jackson_mudholkar", "t2_beta", "t2_f", "t2_hotelling"]


def t2_beta(n: float, n_components: int, level: float = 0.95) -> float:
    """Return the T² limit for the n rows that a model was fitted to, from the Beta distribution.

    References
    ----------
    .. [1] Tracy, Young and Mason (1992), J. Qual. Technol. 24, 88.

    Examples
    --------
    >>> import plskit
    >>> round(plskit.limits.t2_beta(50, 3), 2)
    7.43
    """
    from scipy.special import betaincinv

    level = fraction(level, "level")
    most = (n - 1) ** 2 / n
    if n_components == 0 or n_components >= n - 1:
        return most if n_components else 0.0
    return float(most * betaincinv(n_components / 2, (n - n_components - 1) / 2, level))


def t2_hotelling(n: float, n_components: int, level: float = 0.95) -> float:
    """Return A(n − 1) / (n − A) · F, the T² limit that SIMCA and mdatools use for all rows.

    Examples
    --------
    >>> import plskit
    >>> round(plskit.limits.t2_hotelling(50, 3), 2)
    8.76
    """
    from scipy.special import fdtri

    level = fraction(level, "level")
    a = n_components
    if a == 0 or a >= n:
        return np.inf if a else 0.0
    return float(a * (n - 1) / (n - a) * fdtri(a, n - a, level))


def t2_f(n: float, n_components: int, level: float = 0.95) -> float:
    """Return the T² limit for new rows, given a model of n rows, from the F distribution.

    References
    ----------
    .. [1] Tracy, Young and Mason (1992), J. Qual. Technol. 24, 88.

    Examples
    --------
    >>> import plskit
    >>> round(plskit.limits.t2_f(50, 3), 2)
    8.94
    """
    return (n + 1) / n * t2_hotelling(n, n_components, level)


def spe_chi2(mean: float, variance: float, level: float = 0.95) -> float:
    """Return the limit of the scaled χ² distribution that has this mean and variance of SPE.

    References
    ----------
    .. [1] Box (1954), Ann. Math. Stat. 25, 290.

    Examples
    --------
    >>> import plskit
    >>> round(plskit.limits.spe_chi2(mean=1, variance=2), 2)
    3.84
    """
    from scipy.special import chdtri

    level = fraction(level, "level")
    if mean <= 0 or variance <= 0:
        return float(mean)
    return float(variance / (2 * mean) * chdtri(2 * mean**2 / variance, 1 - level))


def spe_jackson_mudholkar(eigenvalues: ArrayLike, level: float = 0.95) -> float:
    """Return Jackson and Mudholkar's SPE limit from the residual covariance's eigenvalues (k,).

    The sign of h₀ is kept. Dropping it puts the limit below the mean when h₀ is negative.

    References
    ----------
    .. [1] Jackson and Mudholkar (1979), Technometrics 21, 341.

    Examples
    --------
    >>> import plskit
    >>> round(plskit.limits.spe_jackson_mudholkar([0.5, 0.3, 0.2]), 2)
    2.74
    """
    from scipy.special import ndtri

    values = np.asarray(eigenvalues, dtype=np.float64)
    z = ndtri(fraction(level, "level"))
    total = values.sum()
    if total <= 0:
        return 0.0
    second, third = (np.sum((values / total) ** power) for power in (2, 3))
    h0 = 1 - 2 * third / (3 * second**2)
    step = z * np.sqrt(2 * second) + second * (h0 - 1)
    if h0 * step <= -1:
        return 0.0 if h0 > 0 else np.inf
    return float(total * np.exp(np.log1p(h0 * step) / h0 if h0 else step))
