"""Plots of fitted results. Each takes `ax`, returns what it drew on, and never calls `show`.

Components are numbered from 1, as on the axes. `response` is a position from 0, or a name.
Variables are drawn as a spectrum if their labels are wavelengths, and as ranked bars if they have
other names. `top=` asks for so many bars in any case.
"""

from plskit._data.extras import needs

with needs("plot", "matplotlib"):
    from plskit.plot._classes import confusion, roc
    from plskit.plot._errors import predicted, residuals
    from plskit.plot._monitoring import contributions, control_chart, influence
    from plskit.plot._overview import overview
    from plskit.plot._scores import s_plot, scores
    from plskit.plot._spectra import spectra
    from plskit.plot._validation import permutation, search, validation
    from plskit.plot._variables import coefficients, importance, loadings, weights

__all__ = [
    "coefficients",
    "confusion",
    "contributions",
    "control_chart",
    "importance",
    "influence",
    "loadings",
    "overview",
    "permutation",
    "predicted",
    "residuals",
    "roc",
    "s_plot",
    "scores",
    "search",
    "spectra",
    "validation",
    "weights",
]
