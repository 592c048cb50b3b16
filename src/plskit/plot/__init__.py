"""Plots of fitted results. Each takes `ax`, returns what it drew on, and never calls `show`.

Components are numbered from 1, as on the axes. `response` is a position from 0, or a name.
"""

from plskit._data.extras import needs

with needs("plot", "matplotlib"):
    from plskit.plot._overview import overview
    from plskit.plot._rows import influence, predicted, scores
    from plskit.plot._validation import confusion, validation
    from plskit.plot._variables import coefficients, importance, loadings, s_plot, weights

__all__ = [
    "coefficients",
    "confusion",
    "importance",
    "influence",
    "loadings",
    "overview",
    "predicted",
    "s_plot",
    "scores",
    "validation",
    "weights",
]
