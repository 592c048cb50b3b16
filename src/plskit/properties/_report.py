"""The verdict on one identity, and on all."""

from collections.abc import Iterator
from dataclasses import dataclass

from plskit._data.render import Columns, Printable, Shown, Table


@dataclass(frozen=True, repr=False)
class Result(Printable):
    """The verdict on one identity. It is true if the identity holds.

    Attributes
    ----------
    name, statement : str
    applies : bool
        False where the identity is not claimed for this decomposition; `reason` says why.
    error, tolerance : float
        Both free of scale, for the pair whose error is largest against its tolerance.
        NaN if the identity does not apply.
    worst : (int, int) or None
        That pair i, j, counting components from 1 as the statement does.
    reason : str
        Why the tolerance is what it is, or why the identity does not apply.
    """

    name: str
    statement: str
    applies: bool
    error: float
    tolerance: float
    worst: tuple[int, int] | None
    reason: str

    @property
    def holds(self) -> bool:
        """Whether the identity applies and its error is within the tolerance."""
        return self.applies and self.error <= self.tolerance

    def __bool__(self) -> bool:
        return self.holds

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        if not self.applies:
            return [f"{self.name} ({self.statement}) does not apply: {self.reason}"]
        where = "" if self.worst is None else " at i={}, j={}".format(*self.worst)
        return [
            f"{self.name} ({self.statement}) {'holds' if self.holds else 'FAILS'}: "
            f"error {self.error:.1e}{where}, tolerance {self.tolerance:.1e}"
        ]


@dataclass(frozen=True, repr=False)
class Report(Printable):
    """The verdicts of `check`. Iterate over it, or index it by an identity's name."""

    results: tuple[Result, ...]

    @property
    def ok(self) -> bool:
        """Whether every identity that applies holds."""
        return all(result.holds for result in self if result.applies)

    def __bool__(self) -> bool:
        return self.ok

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, name: str) -> Result:
        for result in self:
            if result.name == name:
                return result
        raise KeyError(f"No identity is named {name!r}. Use one of {[r.name for r in self]}.")

    def to_dict(self) -> Columns:
        """Return the columns, for a dataframe."""
        titles = ("name", "statement", "applies", "error", "tolerance", "holds", "reason")
        return {title: [getattr(result, title) for result in self] for title in titles}

    def shown(self) -> Shown:
        """Return the lines and tables to print."""
        judged = [result for result in self if result.applies]
        held = sum(result.holds for result in judged)
        title = f"{held} of {len(judged)} identities hold; {len(self) - len(judged)} do not apply"
        columns = {
            "identity": [r.name for r in judged],
            "verdict": ["holds" if r.holds else "FAILS" for r in judged],
            "error": [f"{r.error:.0e}" for r in judged],
            "tolerance": [f"{r.tolerance:.0e}" for r in judged],
            "worst i, j": ["-" if r.worst is None else "{}, {}".format(*r.worst) for r in judged],
            "statement": [r.statement for r in judged],
        }
        parts: Shown = [title, Table(columns)]
        if not judged:
            parts = ["No identity applies, so none was checked"]
        for reason in dict.fromkeys(r.reason for r in self if not r.applies):
            names = ", ".join(r.name for r in self if not r.applies and r.reason == reason)
            parts.append(f"Not applicable, since {reason}: {names}")
        return parts
