"""Options that several commands take."""

import os

import click


def _limit_threads(ctx: click.Context, parameter: click.Parameter, threads: int | None) -> int | None:
    # Polars sizes its pool when it is imported, which is after this.
    if threads is not None:
        os.environ["POLARS_MAX_THREADS"] = str(threads)
    return threads


threads_option = click.option(
    "--threads", type=click.IntRange(1, 1024), callback=_limit_threads, help="Threads to use.  [default: all cores]"
)
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**63 - 1), default=0, show_default=True, help="Random seed."
)
