"""The data set that ships with plskit."""

from dataclasses import dataclass

import numpy as np

from plskit._linalg.algebra import Array, Mask

__all__ = ["Dataset", "tecator"]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Spectra with their reference values.

    Attributes
    ----------
    X : ndarray of shape (n, p)
    Y : ndarray of shape (n, m)
    x_names, y_names : tuple of str
    train : ndarray of bool, shape (n,)
        The customary training rows.
    wavelengths : ndarray of shape (p,)
        In nanometres, spread evenly over the instrument's stated range.
    note : str
        The owner's permission, which must stay with any copy of the data.
    """

    X: Array
    Y: Array
    x_names: tuple[str, ...]
    y_names: tuple[str, ...]
    train: Mask
    wavelengths: Array
    note: str

    def __repr__(self) -> str:
        return f"Dataset(X of shape {self.X.shape}, Y = {', '.join(self.y_names)})"


def tecator() -> Dataset:
    """Load 215 near-infrared spectra of minced meat, with water, fat and protein in percent.

    They were recorded on a Tecator Infratec Food and Feed Analyzer, as 100 absorbances from 850 to
    1050 nm (Borggaard and Thodberg, Anal. Chem. 64, 545, 1992). The first 172 rows are the
    training set. 22 spectra are duplicates of others, so leave-one-out errors lean low.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> import plskit
    >>> meat = plskit.datasets.tecator()
    >>> meat.X.shape, meat.y_names
    ((215, 100), ('water', 'fat', 'protein'))
    """
    from importlib.resources import files

    folder = files(__name__)
    with (folder / "tecator.npz").open("rb") as stream, np.load(stream) as arrays:
        return Dataset(
            X=arrays["X"],
            Y=arrays["Y"],
            x_names=tuple(arrays["x_names"].tolist()),
            y_names=tuple(arrays["y_names"].tolist()),
            train=arrays["train"],
            wavelengths=np.linspace(850.0, 1050.0, 100),
            note=(folder / "TECATOR_NOTE.txt").read_text(encoding="utf-8"),
        )
