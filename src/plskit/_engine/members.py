"""Members: the many fits that one engine makes of one training set."""

from plskit._linalg.algebra import Array, Index
from plskit._linalg.matrix import spans


class Members:
    """Folds, resamples or variants of folds. Each multiplies the row weights in its own way."""

    def __len__(self) -> int:
        raise NotImplementedError

    def multipliers(self, members: Index) -> Array:
        """Return the multipliers (B, n) of these members."""
        raise NotImplementedError

    def sources(self, members: Index) -> Index | None:
        """Return the rows (B, n) whose responses each row takes, unless it keeps its own."""
        return None

    def folds(self, members: Index) -> Index:
        """Return the numbers under which row lists know these members."""
        return members

    def batches(self, members: Index, most: int) -> list[Index]:
        """Cut some of the members into batches."""
        return [members[part] for part in spans(len(members), most)]


class Listed(Members):
    """Members whose multipliers (members, n) are given."""

    def __init__(self, multipliers: Array) -> None:
        self._multipliers = multipliers

    def __len__(self) -> int:
        return len(self._multipliers)

    def multipliers(self, members: Index) -> Array:
        return self._multipliers[members]
