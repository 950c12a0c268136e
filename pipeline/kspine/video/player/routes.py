"""The calls of the player's page. They are its own, and no part of the HTTP API."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Body, Depends, HTTPException, Response
from fastapi.responses import FileResponse

from kspine.errors import InputError
from kspine.video.player.session import Player, Shot

STATIC = Path(__file__).parent / "static"
SHOT = "application/octet-stream"  # a line of JSON, then a JPEG

Exports = Mapping[str, Callable[[], bytes]]  # CSV, by what it lists
Number = Annotated[int, Body(ge=0, lt=2**31, embed=True)]
Text = Annotated[str, Body(embed=True)]
TextOrNone = Annotated[str | None, Body(embed=True)]


def _refusals() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise HTTPException(400, str(error)) from error
    except OSError as error:
        raise HTTPException(500, f"{error.filename or 'the disk'}: {error.strerror}") from error


def router(player: Player, exports: Exports) -> APIRouter:
    routes = APIRouter(include_in_schema=False, dependencies=[Depends(_refusals)])
    subject = player.subject

    def picture(shot: Shot | None) -> Response:
        """What a picture is comes with it, so the page cannot take one frame for another."""
        if shot is None:
            return Response(status_code=204)
        return Response(
            msgspec.json.encode(player.about(shot)) + b"\n" + shot.jpeg, media_type=SHOT
        )

    @routes.get("/")
    def page() -> FileResponse:
        return FileResponse(STATIC / "player.html", media_type="text/html")

    @routes.get("/player/source")
    def source() -> Response:
        kinds = {"live": subject.live, "faces": subject.faces}
        facts = {"name": subject.name, "key": subject.key, "times": subject.times()}
        return _json(kinds | facts | {"exports": list(exports)})

    @routes.get("/player/view")
    def view() -> Response:
        return _json(player.view())

    @routes.get("/player/frame")
    def frame(number: int, forward: bool = False) -> Response:
        return picture(subject.shot(number, forward))

    @routes.get("/player/latest")
    def latest(after: int = -1) -> Response:
        return picture(subject.latest(after))

    @routes.get("/player/question")
    def question() -> Response:
        with subject.lock:
            return _json(subject.ask())

    @routes.get("/player/export/{what}.csv")
    def export(what: str) -> Response:
        if what not in exports:
            raise HTTPException(404, "there is no such export")
        with subject.lock:
            headers = {"Content-Disposition": "attachment"}
            return Response(exports[what](), media_type="text/csv", headers=headers)

    # A page that was left open may be showing the clip of an earlier run on this port.
    def same_source(key: str) -> None:
        if key != subject.key:
            raise HTTPException(409, "kspine is showing another video now; reload this page")

    edits = APIRouter(prefix="/player/{key}", dependencies=[Depends(same_source)])

    @edits.post("/label")
    def label(frame: Number, name: TextOrNone = None, face: Number = 0) -> None:
        player.label((frame, face if subject.faces else 0), name)

    @edits.post("/add")
    def add(name: Text) -> None:
        player.add(name)

    @edits.post("/rename")
    def rename(name: Text, to: TextOrNone = None) -> None:
        player.rename(name, to)

    @edits.post("/undo")
    def undo() -> Response:
        return _json(player.undo())

    @edits.post("/redo")
    def redo() -> Response:
        return _json(player.undo(redo=True))

    @edits.post("/finish")
    def finish() -> None:
        with subject.lock:
            subject.finished = True

    routes.include_router(edits)
    return routes


def _json(value: Any) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")
