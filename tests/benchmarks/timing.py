"""Timing contenders in turn, and printing the tables."""

import time

import numpy as np


def race(contenders, seconds=1.5, laps=3, drop=True):
    """Return each contender's best time in ms, and its answer. The first one is ours.

    They run in turn, so that all meet the same machine. With `drop`, a slow peer runs once.
    """
    best, answers, start = dict.fromkeys(contenders, np.inf), {}, time.perf_counter()
    ours, running = next(iter(contenders)), dict(contenders)
    for lap in range(2000):
        for name, call in running.items():
            before = time.perf_counter()
            answers[name] = call()
            best[name] = min(best[name], 1e3 * (time.perf_counter() - before))
        if lap + 1 >= laps and time.perf_counter() - start > seconds:
            break
        fastest = min((t for name, t in best.items() if name != ours), default=0)
        running = {
            name: call
            for name, call in running.items()
            if name == ours or not drop or best[name] < min(2000, max(2 * fastest, 20))
        }
    return best, answers


class Table:
    """A Markdown table of our time beside the fastest peer's, printed row by row."""

    def __init__(self, title, *columns):
        self.ratios = []
        columns = [*columns, "plskit, ms", "Fastest peer, ms", "Ratio"]
        print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")

    def row(self, cells, contenders, tolerance=1e-6, share=1.0):
        """Race, and check the answers. One that is a function is called only after the timing.

        The peers do only `share` of the work.
        """
        times, answers = race(contenders)
        ours, *peers = times
        peer = min(peers, key=times.get)
        if tolerance:
            pair = answers[ours], answers[peer]
            found, expected = (
                np.ravel(answer() if callable(answer) else answer) for answer in pair
            )
            gap = np.abs(found - expected).max() / np.abs(expected).max()
            assert gap < tolerance, f"{cells}: plskit and {peer} differ by {gap:.1e}"
        self.ratios.append(times[peer] / share / times[ours])
        figures = (
            figure(times[ours]),
            f"{figure(times[peer] / share)} ({peer})",
            figure(self.ratios[-1]),
        )
        print(f"| {' | '.join(map(str, [*cells, *figures]))} |", flush=True)

    def close(self):
        print(
            f"\nGeometric mean {figure(np.exp(np.log(self.ratios).mean()))}, least {figure(min(self.ratios))}."
        )


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def size(n, p):
    return f"{n:,} × {p:,}"
