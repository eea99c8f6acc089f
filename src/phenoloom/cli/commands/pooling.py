"""`phenoloom share` and `phenoloom merge`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from phenoloom.cli.options import Dim, Memory, OutFolder, Seed, Threads, Window
from phenoloom.cli.read_options import with_read_options

commands = typer.Typer()


@commands.command()
@with_read_options
def share(
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE", help="Health records, or the folder of a phenotype model."),
    ],
    out: OutFolder,
    reading: dict[str, Any],
    kind: Annotated[
        str | None, Option(metavar="embedding|counts", help="What to share. Default: embedding.")
    ] = None,
    min_cell: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            help="Withhold codes and cells of fewer patients than this. Default: 11. "
            "1 withholds nothing.",
        ),
    ] = None,
    dim: Dim = None,
    window: Window = None,
    site: Annotated[
        str | None, Option(metavar="NAME", help="What a merge calls this site.")
    ] = None,
    epsilon: Annotated[
        float | None,
        Option(metavar="X", help="Use differential privacy with this budget. Needs --vocabulary."),
    ] = None,
    delta: Annotated[
        float | None, Option(metavar="X", help="With --epsilon. Default: 1e-6.")
    ] = None,
    vocabulary: Annotated[
        Path | None,
        Option(metavar="FILE", help="With --epsilon: a public table of modality, code and name."),
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Write what may leave this site, with a privacy statement."""
    from phenoloom.pipeline import pooling

    pooling.share(
        sources,
        out=out,
        kind=kind,
        min_cell=min_cell,
        dim=dim,
        window=window,
        site=site,
        epsilon=epsilon,
        delta=delta,
        vocabulary=vocabulary,
        seed=seed,
        threads=threads,
        **reading,
    )
    print(f"Wrote {out}. Read {out / 'README.txt'} before you send it.")


@commands.command()
def merge(
    shares: Annotated[
        list[Path], Argument(metavar="DIR", help="Folders from `share`, or an earlier merge.")
    ],
    out: OutFolder,
    dim: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Length of the vectors. Default: the sites' longest."),
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
    memory: Memory = None,
) -> None:
    """Pool the sites' shares into one embedding or set of counts."""
    from phenoloom.pipeline import pooling

    merged = pooling.merge(shares, out=out, dim=dim, seed=seed, threads=threads, memory=memory)
    print(pooling.merged_sites(merged).to_string(index=False, float_format="{:.3g}".format))
    print(f"Wrote {merged} to {out}.")
