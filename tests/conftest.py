import os
import tracemalloc
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import plskit

matplotlib.use("Agg")
settings.register_profile(
    "plskit",
    max_examples=int(os.environ.get("PLSKIT_EXAMPLES", 100)),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("plskit")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def meat():
    return plskit.datasets.tecator()


@pytest.fixture(scope="session")
def reference_folder():
    """The folder of outside data sets and reference values, which does not ship."""
    if "PLSKIT_REFERENCE" not in os.environ:
        pytest.skip("PLSKIT_REFERENCE is not set")
    return Path(os.environ["PLSKIT_REFERENCE"])


@pytest.fixture(scope="session")
def reference(reference_folder):
    return lambda name: dict(np.load(reference_folder / f"{name}.npz"))


@pytest.fixture(params=["tecator", "tecator_fat", "gasoline", "ldpe"])
def r_case(request, meat):
    """X, Y, and what R's pls package gives on them."""
    name = request.param
    if name.startswith("tecator"):
        expected = dict(np.load(Path(__file__).parent / "data" / f"{name}.npz"))
        return meat.X, meat.Y[:, 1:2] if name.endswith("fat") else meat.Y, expected
    load = request.getfixturevalue("reference")
    data = load(f"data/{name}")
    return data["X"], data["Y"], load(f"expected/{name}")


@pytest.fixture
def peak_memory():
    """Return the most bytes that a call holds at once."""

    def measure(call):
        tracemalloc.start()
        try:
            call()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    return measure
