"""A clear message for an optional dependency that is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(extra: str, package: str) -> Iterator[None]:
    """Turn a failed import into an error that names the command that mends it."""
    try:
        yield
    except ImportError as error:
        raise ModuleNotFoundError(
            f"plskit.{extra} needs {package}. Install it with: pip install '{package}' "
            f"(or, in a checkout of plskit: pip install '.[{extra}]')",
            name=error.name,
        ) from error
