"""A bar for a pass over a clip."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kspine.cli.terminal import progress_bar


@contextmanager
def progress(doing: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the number of frames done."""
    with progress_bar() as bar:
        task = bar.add_task(doing, total=total)
        yield lambda done: bar.update(task, completed=done, description=f"{doing} frame {done:,}")
