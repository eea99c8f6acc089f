"""Progress on standard error. It is silent unless `show_progress` is active."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_display: ContextVar["Progress | None"] = ContextVar("display", default=None)


@contextmanager
def show_progress() -> Iterator[None]:
    """Show bars on a terminal or in a notebook, and a line for each finished stage."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    display = Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (console.is_terminal or console.is_jupyter),
    )
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def stage(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """One step of a job. Yields `advance(amount)`; only an outermost stage leaves a line."""
    display = _display.get()
    if display is None:
        yield lambda amount: None
        return
    outermost = not display.tasks
    task = display.add_task(description, total=total)
    started = time.perf_counter()
    if outermost and not display.disable:
        display.start()
    try:
        yield lambda amount: display.advance(task, amount)
    finally:
        display.remove_task(task)
        if outermost and not display.disable:
            display.stop()
    if outermost:
        tell(f"{description} ({time.perf_counter() - started:.1f} s)")


def tell(message: str) -> None:
    """Say something about the job, such as a choice made from the data."""
    if (display := _display.get()) is not None:
        display.console.print(message)
