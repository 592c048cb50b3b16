"""Ways to divide rows into folds, or into a training and a test set."""

import numpy as np

from plskit._data.arrays import TableLike, read
from plskit._data.checks import check_finite
from plskit._data.codes import encode
from plskit._data.options import Groups, whole
from plskit._linalg.algebra import Array, Index, dot
from plskit._linalg.matrix import dense, is_sparse, spans

__all__ = ["consecutive", "forward", "interleaved", "kennard_stone"]


def consecutive(n: int, k: int) -> Index:
    """Return fold labels (n,) that cut the rows into k runs, the longer ones first.

    Use them for rows in time order, where neighbours resemble each other.

    Examples
    --------
    >>> import plskit
    >>> plskit.split.consecutive(7, 3)
    array([0, 0, 0, 1, 1, 2, 2])
    """
    return np.sort(interleaved(n, k))


def interleaved(n: int, k: int) -> Index:
    """Return fold labels (n,) that deal the rows out to k folds in turn: venetian blinds.

    Examples
    --------
    >>> import plskit
    >>> plskit.split.interleaved(7, 3)
    array([0, 1, 2, 0, 1, 2, 0])
    """
    n = whole(n, "n", 2)
    return np.arange(n) % whole(k, "k", 2, n)


def forward(n: int, k: int, gap: int = 0) -> list[tuple[Index, Index]]:
    """Return k (train, test) pairs in which each fold predicts the rows after those it trains on.

    They are the pairs of scikit-learn's ``TimeSeriesSplit(k, gap=gap)``.

    Parameters
    ----------
    n : int
        The number of rows, which are in time order.
    k : int
        The number of folds. Each tests n // (k + 1) rows, and the last ends with the last row.
    gap : int, default 0
        The rows to leave unused between the training and the test rows.

    Returns
    -------
    list of (ndarray of int, ndarray of int)

    Examples
    --------
    >>> import plskit
    >>> plskit.split.forward(6, 2)
    [(array([0, 1]), array([2, 3])), (array([0, 1, 2, 3]), array([4, 5]))]
    """
    n = whole(n, "n", 2)
    k = whole(k, "k", 1, n - 1)
    size = n // (k + 1)
    first = n - k * size
    gap = whole(gap, "gap", 0, first - 1)
    rows = np.arange(n)
    return [(rows[: start - gap], rows[start : start + size]) for start in range(first, n, size)]


def kennard_stone(X: TableLike, n_train: int, *, groups: Groups = None) -> tuple[Index, Index]:
    """Choose training rows that span X evenly, by Kennard and Stone's rule.

    It starts from the two rows farthest apart, and keeps adding the row farthest from all those
    chosen. Distances are Euclidean, so scale or preprocess X first if the model will.

    Parameters
    ----------
    X : array or dataframe of shape (n, p)
    n_train : int
    groups : array of shape (n,), optional
        A chosen row brings its whole group, so the training set may run over `n_train`.

    Returns
    -------
    train : ndarray of int
        Row numbers, in the order of choice.
    test : ndarray of int
        The other rows, in order.

    References
    ----------
    .. [1] Kennard and Stone (1969), Technometrics 11, 137.

    Examples
    --------
    >>> import plskit
    >>> train, test = plskit.split.kennard_stone([[0], [1], [4], [9], [10]], 3)
    >>> test
    array([1, 3])
    """
    data = read(X, "X")
    if is_sparse(data.values):
        raise ValueError("kennard_stone needs a dense X. Pass X.toarray(), or scores from pca.")
    check_finite(data, remedy="Fill the gaps, or pass the scores of a pca that skips them.")
    n = len(data.values)
    n_train = whole(n_train, "n_train", 2, n)
    codes = np.arange(n) if groups is None else encode(groups, "groups", data)[1]
    Z = data.values - dense(data.values).mean(axis=0)
    Z /= max(Z.max(), -Z.min()) or 1
    squares = dot(Z, Z)

    train: list[int] = []
    nearest = np.full(n, np.inf)
    starts = list(_farthest_pair(Z, squares))
    while len(train) < n_train:
        row = starts.pop(0) if starts else int(nearest.argmax())
        if nearest[row] == -np.inf:
            continue
        for member in np.flatnonzero(codes == codes[row]).tolist():
            np.minimum(nearest, squares - 2 * (Z @ Z[member]) + squares[member], out=nearest)
            nearest[member] = -np.inf
            train.append(member)
    return np.array(train, dtype=np.intp), np.flatnonzero(nearest > -np.inf)


def _farthest_pair(Z: Array, squares: Array) -> list[int]:
    order = np.argsort(squares, stable=True, descending=True)
    radii = np.sqrt(squares[order])
    best = -1.0
    pair = [0, 1]
    for block in spans(len(Z), 256):
        # Two rows are no farther apart than the sum of their distances from the centre.
        within_reach = np.count_nonzero(radii + radii[block.start] > np.sqrt(max(best, 0)))
        rows = order[block]
        for start in range(block.start, within_reach, 4096):
            others = order[start : min(start + 4096, within_reach)]
            distances = squares[rows, None] + squares[others] - 2 * (Z[rows] @ Z[others].T)
            i, j = np.unravel_index(distances.argmax(), distances.shape)
            if distances[i, j] > best:
                best = distances[i, j]
                pair = sorted([int(rows[i]), int(others[j])])
    return pair
