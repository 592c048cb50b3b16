"""A demonstration: calibrate fat on the Tecator spectra with PLS, PCR, a search and a blend."""

import io
import sys

import plskit
from plskit._data.render import Table, as_text


def main() -> None:
    """Print each model's validated and test error, and the identities of the best."""
    meat = plskit.datasets.tecator()
    X, fat = meat.X[meat.train], meat.Y[meat.train, 1]
    X_test, fat_test = meat.X[~meat.train], meat.Y[~meat.train, 1]
    best = plskit.calibrate(X, fat, search="spectra")
    models: dict[str, plskit.Calibration | plskit.Blend] = {
        "PLS": plskit.calibrate(X, fat, 30),
        "PCR": plskit.calibrate(X, fat, 30, method="pcr"),
        "PLS after a search": best,
        "blend": plskit.blend(X, fat),
    }
    reports = [cal.report(X_test, fat_test) for cal in models.values()]
    errors = {
        "model": list(models),
        "components": [report.n_components or "-" for report in reports],
        "RMSECV": [report.rmsecv for report in reports],
        "RMSEP": [report.rmsep for report in reports],
    }
    print(f"Fat in meat, in %, from Tecator spectra: {len(X)} training and {len(X_test)} test rows")
    print("", as_text(Table(errors)), "", sep="\n")

    assert best.search is not None
    print(f"The search tried {len(best.search.candidates)} candidates, and chose:")
    print(*(f"  {step!r}" for step in best.model.steps), sep="\n")
    print("Its RMSECV allows for that choice. RMSEP is the error on the test rows.\n")

    verdicts = [result for result in plskit.properties.check(best.decomposition) if result.applies]
    print(f"{sum(map(bool, verdicts))} of {len(verdicts)} identities hold, among them:")
    central = {
        "identity": [result.statement for result in verdicts[:4]],
        "error": [f"{result.error:.0e}" for result in verdicts[:4]],
    }
    print(as_text(Table(central)))


if __name__ == "__main__":
    if isinstance(sys.stdout, io.TextIOWrapper):  # not every console has the subscripts
        sys.stdout.reconfigure(errors="replace")
    main()
