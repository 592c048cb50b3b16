"""The preprocessing that is worth trying on any spectra."""

from plskit._data.options import whole
from plskit.preprocess._filters import Detrend, SavitzkyGolay
from plskit.preprocess._scatter import SNV
from plskit.preprocess._step import Step


def usual_chains(n_channels: int = 400) -> list[list[Step]]:
    """Return the chains of ``search="spectra"``, with windows that suit so many channels.

    They are the raw spectrum, SNV, SNV with a detrend, and first and second derivatives over a
    narrow and a wide window: alone, after SNV, and before it.
    """
    p = whole(n_channels, "n_channels", 1)
    windows = sorted({2 * max(2, round(share * p**0.5)) + 1 for share in (0.25, 0.6)})
    chains: list[list[Step]] = [[], [SNV()], [SNV(), Detrend()]]
    for derivative in 1, 2:
        for window in windows:
            slope = SavitzkyGolay(window, 2, derivative)
            chains += [[slope], [SNV(), slope], [slope, SNV()]]
    return chains
