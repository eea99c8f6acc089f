"""One module a family of commands; each has a Typer named `commands`."""
