"""Errors that a user can act on. The command line prints them without a traceback."""

from importlib.util import find_spec


class PhenoloomError(Exception):
    """A problem whose message names its cause and remedy."""


class InputError(PhenoloomError, ValueError):
    """A file, table or option that cannot be used as given."""


class TooLargeError(PhenoloomError, MemoryError):
    """A job that is refused because it cannot fit."""


class MissingExtraError(PhenoloomError, ImportError):
    """A feature whose optional dependency is not installed."""


class ConvergenceWarning(UserWarning):
    """A solver stopped at its iteration limit, short of its tolerance."""


def require_extra(module: str, extra: str, purpose: str) -> None:
    """Refuse `purpose` with the install command unless `module` can be imported."""
    if find_spec(module) is None:
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra. In the phenoloom checkout, run: "
            f'pip install ".[{extra}]"'
        )
