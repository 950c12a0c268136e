"""What the commands share: messages, exit statuses and signals."""

import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from kspine.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console

BAD_INPUT = 2
OWN_PROCESS = object()  # in the context, unless a command is called from another program


def console(stderr: bool = True) -> "Console":
    """A console that takes text as it is: users' labels and names are never markup."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that it cannot steer a terminal."""
    return re.sub(r"[\0-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


class _NoPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def keep_pandas_unloaded() -> None:
    """pyarrow tries once to load pandas, only to ask whether a list is a Series. Let that fail."""
    import pyarrow

    sys.meta_path.insert(0, finder := _NoPandas())
    pyarrow.scalar(0)
    sys.meta_path.remove(finder)


@contextmanager
def refusals() -> Iterator[None]:
    """End with a message, not a traceback, on what the user can put right."""
    try:
        yield
    except BrokenPipeError:
        raise  # Typer ends quietly, as `| head` expects
    except (InputError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.strerror:
            message = f"{error.filename or 'cannot write'}: {error.strerror}"
        console().print(f"kspine: {printable(message)}", style="red")
        raise typer.Exit(BAD_INPUT) from error


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect a first SIGINT or SIGTERM, for the caller to act on where its state is whole."""
    received: list[int] = []

    def note(number: int, _frame: object) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)  # a second one means now

    before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
