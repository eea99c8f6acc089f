"""Adds a group of options to a command, which receives them together as one dict."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any

Command = Callable[..., Any]


def option_group(
    parameter: str, options: dict[str, Any], without: Collection[str] = ()
) -> Callable[[Command], Command]:
    """A decorator that replaces a command's `parameter` with `options`, name to annotation.

    Each option defaults to None. The command's dict holds only those that were given, so that
    the defaults stand once, in the Python function.
    """
    options = {name: annotation for name, annotation in options.items() if name not in without}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathered(**arguments: Any) -> Any:
            values = {name: arguments.pop(name) for name in options}
            given = {name: value for name, value in values.items() if value not in (None, [], ())}
            return command(**arguments, **{parameter: given})

        keyword = inspect.Parameter.KEYWORD_ONLY
        own = inspect.signature(command, eval_str=True).parameters
        parameters = [one.replace(kind=keyword) for name, one in own.items() if name != parameter]
        parameters += [
            inspect.Parameter(name, keyword, default=None, annotation=annotation)
            for name, annotation in options.items()
        ]
        gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        gathered.__annotations__ = {one.name: one.annotation for one in parameters}
        return gathered

    return decorate
