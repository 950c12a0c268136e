"""Whether a stream is well, in a word and a sentence."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from kspine.stream.status import Rejected, Summary

ENOUGH_LABELS = 20  # to say anything of accuracy
LATEST_LABELS = 40  # that are compared with those before them
FALL, SURE = 0.1, 3.0  # a fall in accuracy that matters, and the standard errors that it needs
POOR = 0.5  # accuracy
MUCH_NOVELTY, MUCH_DRIFT = 0.2, 0.5
ENOUGH_POINTS = 400  # before these, most things are novel
BEHIND_EVENTS, BEHIND_SECONDS = 1_000, 30.0
QUIET_SECONDS, QUIET_PAUSES = 60.0, 3.0
REJECT_SECONDS = 60.0

Level = Literal["bad", "warning", "learning", "good"]


class Finding(Struct):
    level: Level
    title: str
    reason: str


def findings(stream: Summary, rejects: Sequence[Rejected], now: float) -> list[Finding]:
    """What there is to say, the gravest first. The first is the verdict."""
    return [*_faults(stream), *_warnings(stream, rejects, now), _standing(stream)]


def _faults(stream: Summary) -> Iterator[Finding]:
    lag = stream.lag or 0
    if lag > max(BEHIND_EVENTS, BEHIND_SECONDS * stream.throughput):
        yield Finding("bad", "Falling behind", f"{lag:,} events are waiting to be processed.")
    before, latest = stream.hits[:-LATEST_LABELS], stream.hits[-LATEST_LABELS:]
    if len(before) >= ENOUGH_LABELS:
        then, lately, both = (hits.count("1") / len(hits) for hits in (before, latest, stream.hits))
        error = (both * (1 - both) * (1 / len(before) + 1 / len(latest))) ** 0.5
        if then - lately > max(FALL, SURE * error):
            reason = f"{lately:.0%} of the latest {len(latest)} labels were predicted, down from"
            yield Finding("bad", "Accuracy has fallen", f"{reason} {then:.0%}.")


def _warnings(stream: Summary, rejects: Sequence[Rejected], now: float) -> Iterator[Finding]:
    quiet = now - (stream.last_point or stream.started or stream.time)
    if quiet > max(QUIET_SECONDS, QUIET_PAUSES * (stream.usual_pause or 0)):
        when = f"for {_span(quiet)}" if stream.last_point else "since the model was loaded"
        yield Finding("warning", "Quiet", f"No point has been processed {when}.")
    if refused := [reject for reject in rejects if now - reject.time < REJECT_SECONDS]:
        reason = f"The latest, of any stream: {refused[-1].reason}"
        yield Finding("warning", "Rejecting events", reason)
    if stream.points >= ENOUGH_POINTS and (stream.novelty or 0) > MUCH_NOVELTY:
        reason = f"{stream.novelty:.0%} of the latest points are unlike any before them."
        yield Finding("warning", "Unfamiliar data", reason)
    if (stream.drift or 0) > MUCH_DRIFT:
        reason = "The latest points lie apart from earlier ones. Fresh labels will help."
        yield Finding("warning", "Drifting", reason)


def _standing(stream: Summary) -> Finding:
    """What the labels say of the model, when nothing else is the matter."""
    accuracy, baseline, count = stream.accuracy or 0, stream.baseline or 0, stream.accuracy_labels
    if not stream.labels:
        return Finding("learning", "Needs labels", "Nothing is predicted until the first label.")
    if stream.class_count < 2:
        return Finding("learning", "Knows one class", "Every point gets the only label so far.")
    if count < ENOUGH_LABELS:
        reason = f"Accuracy needs {ENOUGH_LABELS} labels that were not asked for, and has {count}."
        return Finding("learning", "Not measured yet", reason)
    score = f"{accuracy:.0%} of the latest {count} labels were predicted correctly"
    if accuracy <= baseline < 1:
        reason = f"{score}; always giving the commonest class would score {baseline:.0%}."
        return Finding("warning", "No better than a guess", reason)
    if accuracy < POOR:
        return Finding("warning", "Often wrong", f"Only {score}. More labels will help.")
    return Finding("good", "Healthy", f"{score}.")


def _span(seconds: float) -> str:
    for unit, length in ("days", 86_400), ("hours", 3_600), ("minutes", 60):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{seconds:.0f} seconds"
