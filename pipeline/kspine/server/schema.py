"""msgspec's types in the OpenAPI document, for routes that read and write their own JSON."""

from typing import Any

import msgspec

COMPONENTS = "x-components"  # an operation's own, until `hoisted` gathers them


class Problem(msgspec.Struct):
    """Why a whole request was refused."""

    detail: str


def described(answers: dict[int, tuple[Any, str]], body: Any = None) -> dict[str, Any]:
    """A route's `openapi_extra`: the type and meaning of each status, and the type of its body."""
    kinds = [kind for kind, _ in answers.values()] + [body]
    (*schemas, taken), components = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )
    responses = {
        str(status): {"description": meaning, **_json(schema)}
        for (status, (_, meaning)), schema in zip(answers.items(), schemas, strict=True)
    }
    request = {"requestBody": {"required": True, **_json(taken)}} if body else {}
    return {"responses": responses, COMPONENTS: components, **request}


def hoisted(document: dict[str, Any], token: bool) -> dict[str, Any]:
    """The document with its operations' components in their proper place."""
    components = document.setdefault("components", {})
    for path in document["paths"].values():
        for operation in path.values():
            components.setdefault("schemas", {}).update(operation.pop(COMPONENTS, {}))
    if token:
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
    return document


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}
