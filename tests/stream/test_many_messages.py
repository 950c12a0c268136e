"""A long run of points is read by a quicker way, which must agree with the plain one."""

import json

import numpy as np
import pytest

from kspine.stream.events import Reject, decode, encode
from kspine.stream.loop import Streams
from kspine.stream.messages import answer

ODD = [
    "[1, 2]",
    "[1,\n2]",
    "[1,\r2]",
    "[ 1e-3 ,\t-0 ]",
    "[1, null]",
    "[1]",
    "[1, 2, 3]",
    "[]",
    '[1, "2"]',
    "[1, true]",
    "[1, 1e39]",
    "[1, 1e999]",
    "[[1], [2]]",
    '["][", 2]',
    '"1,2"',
    '{"a": 1, "b": 2}',
    "null",
    "1123",
    "[12345678901234567890123, 2]",
]


def outcome(results):
    return [
        line
        for one in results
        for line in ([one.place] if isinstance(one, Reject) else encode(one).splitlines())
    ]


@pytest.mark.parametrize("at", [0, 50, 99])
@pytest.mark.parametrize("odd", ODD)
def test_one_odd_message_among_many(odd, at):
    rows = np.random.default_rng(0).normal(size=(100, 2)).tolist()
    messages = [
        json.dumps({"id": n, "features": row, "label": None if n % 7 else row[0] > 0}).encode()
        for n, row in enumerate(rows)
    ]
    messages[at] = f'{{"id": {at}, "features": {odd}}}'.encode()
    plain = Streams().process(decode(message, str(n)) for n, message in enumerate(messages))
    assert outcome(answer(Streams(), messages, [False] * 100)) == outcome(plain)
