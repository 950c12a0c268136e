"""`kspine run`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from kspine.cli.terminal import (
    BAD_INPUT,
    OWN_PROCESS,
    console,
    deferred_signals,
    keep_pandas_unloaded,
    printable,
    refusals,
)
from kspine.errors import InputError
from kspine.files.options import Decimal, Format, Options

if TYPE_CHECKING:
    from kspine.files.job import Job
    from kspine.files.reader import Source

REJECTS_SHOWN = 100  # a file that is wrong throughout should not bury the summary


def _column(what: str) -> object:
    return Option(metavar="COLUMN", help=what)


def run(
    context: typer.Context,
    file: Annotated[
        Path,
        Argument(
            metavar="FILE",
            readable=False,
            help="CSV, TSV, JSON Lines, Parquet, ARFF, LIBSVM or NumPy; - is standard input.",
        ),
    ],
    label: Annotated[
        str | None, _column("The labels, by name or position from 1. Empty cells are unlabelled.")
    ] = None,
    id: Annotated[str | None, _column("The ids. By default, rows are numbered from 0.")] = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="More labels, as rows of id,label.")
    ] = None,
    state: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the model here, and go on with it later.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", help="Write here: .csv, .tsv or .jsonl."),
    ] = None,
    ignore: Annotated[list[str] | None, _column("Leave a column out. Can be repeated.")] = None,
    numeric: Annotated[list[str] | None, _column("Use a column as numbers.")] = None,
    categorical: Annotated[list[str] | None, _column("Use a column as categories.")] = None,
    format: Annotated[Format | None, Option(help="By default, told from the content.")] = None,
    header: Annotated[bool | None, Option(help="Whether the first row names the columns.")] = None,
    decimal: Annotated[Decimal | None, Option(help="The mark in a number like 1,234.")] = None,
    encoding: Annotated[str, Option(metavar="NAME", help="Of text files.")] = "utf-8",
) -> None:
    """Label each row of a file or a pipe, learning from the few that have labels.

    Writes id,label,confidence,novel for each row. A row is predicted before its label is seen.
    """
    from kspine import Labeler
    from kspine.cli.summary import Summary
    from kspine.files.job import Job
    from kspine.files.reader import STDIN, read
    from kspine.files.state import LOCK, SNAPSHOT, remembered
    from kspine.files.writer import check_destination
    from kspine.stream.loop import Streams

    if context.obj is OWN_PROCESS:
        keep_pandas_unloaded()
    options = Options(
        label=label,
        id=id,
        ignore=ignore or (),
        numeric=numeric or (),
        categorical=categorical or (),
        format=format,
        header=header,
        decimal=decimal,
        encoding=encoding,
    )
    output = None if output == STDIN else output
    streams = Streams(new_model=Labeler)  # the one place that says how a model is made
    with refusals(), remembered(state, streams) as memory:
        if file == labels == STDIN:
            raise InputError("standard input cannot hold both the rows and --labels")
        if output:
            kept = [state / SNAPSHOT, state / LOCK] if state else []
            check_destination(output, [file, *filter(None, [labels]), *kept])
        summary = Summary(streams)
        with read(file, options, memory.schema) as source:
            job = Job(file, options, labels, memory, source)
            stopped_by = _watch(job, source, output)
    summary.show(source, job.outcome)
    if stopped_by or job.outcome.rejected:
        raise typer.Exit(128 + stopped_by if stopped_by else BAD_INPUT)


def _watch(job: "Job", source: "Source", output: Path | None) -> int:
    """Drive the job under a progress bar, and give the signal that stopped it, or 0."""
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    from kspine.files.job import Stopped

    screen = console()
    # Rows that scroll past on the same terminal show progress already, and would tear the bar.
    hidden = not screen.is_terminal or (output is None and console(stderr=False).is_terminal)
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeRemainingColumn(),
        console=screen,
        transient=True,
        redirect_stdout=False,
        disable=hidden,
    )
    shown, steps = 0, job.steps(output)
    with deferred_signals() as signals, bar, suppress(Stopped):
        task = bar.add_task("Starting", total=None if source.progress() is None else 1)
        for rejects in steps:
            for reject in rejects[: max(0, REJECTS_SHOWN - shown)]:
                screen.print(printable(f"rejected: {reject.place}: {reject.reason}"))
            shown += len(rejects)
            bar.update(task, completed=source.progress(), description=f"{job.outcome.rows:,} rows")
            if signals:
                job.outcome.notes.append("stopped by a signal before the end of the input")
                steps.throw(Stopped())
    return signals[0] if signals else 0
