"""The `phenoloom` command: gathers the commands and turns errors into messages."""

import atexit
import gc
import io
import sys
import warnings
from typing import Annotated

import typer

from phenoloom.cli.commands import (
    convert,
    count,
    embed,
    notes,
    phenotype,
    pooling,
    report,
    reproduce,
    run,
    simulate,
)
from phenoloom.runtime.errors import PhenoloomError
from phenoloom.runtime.progress import show_progress
from phenoloom.runtime.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 100},
    # A traceback with local values could print patient rows or a password.
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"phenoloom {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Show no progress.")] = False,
) -> None:
    """Concept embeddings and readable phenotypes from raw health records."""
    if not quiet:
        context.with_resource(show_progress())


for module in (run, convert, notes, count, embed, phenotype, pooling, report, simulate, reproduce):
    app.add_typer(module.commands)


def start() -> None:
    """The entry point of a process of its own."""
    # Imports make a million objects that never die. Searching them for cycles, again and again and
    # once more on exit, would take a fifth of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may not have a name's letters.
        sys.stdout.reconfigure(errors="replace")
    main()


def main(arguments: list[str] | None = None) -> None:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(
                f"Warning: {message}", file=sys.stderr
            )
            app(arguments, prog_name="phenoloom")
    except (PhenoloomError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(1) from None
    except MemoryError:
        print("Error: out of memory. Raise --min-patients or use fewer patients.", file=sys.stderr)
        raise SystemExit(1) from None
