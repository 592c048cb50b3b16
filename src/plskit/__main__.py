"""A demonstration: calibrate fat on the Tecator spectra with PLS and PCR."""

import io
import sys

import plskit


def main() -> None:
    """Print each method's validation curve, test error and identity report."""
    meat = plskit.datasets.tecator()
    X = meat.X
    fat = meat.Y[:, 1]
    train = meat.train
    print(
        f"Fat in meat from Tecator spectra: {train.sum()} training rows, {(~train).sum()} test rows"
    )
    for method in ("pls", "pcr"):
        cal = plskit.calibrate(X[train], fat[train], 30, method=method)
        report = cal.report(X[~train], fat[~train])
        print("", cal.cv, cal, report, plskit.properties.check(cal.decomposition), sep="\n\n")


if __name__ == "__main__":
    if isinstance(sys.stdout, io.TextIOWrapper):  # not every console has the subscripts
        sys.stdout.reconfigure(errors="replace")
    main()
