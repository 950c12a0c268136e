"""Seeded damage to files. Set KSPINE_FUZZ=100 to try a hundred times as many."""

import os
import random

TIMES = int(os.environ.get("KSPINE_FUZZ", "1"))
PIECES = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"#%'+,-.09:;=?@[\\]e{|}\x7f\x80\xff"),
    *(text.encode() for text in ("\ufeff", "\xa0", "\u0663", "\xb2", "\u2028", "\x85", "\x1c")),
    *(b"1e999", b"nan", b"-inf", b"null", b"true", b"\\ud800", b'""', b"{}", b"[]", b"qid:"),
    *(b"9" * 25, b"9" * 5_000, b"[" * 2_000, b"\xff\xff\xff\x7f"),
]


def mutants(sample, count):
    """Copies with a few bytes replaced, inserted, removed or repeated."""
    rng = random.Random(0)
    for _ in range(count * TIMES):
        data = bytearray(sample)
        for _ in range(rng.choice((1, 1, 2, 5))):
            at, span = rng.randrange(len(data) + 1), rng.choice((0, 1, 1, 2, 12))
            other = rng.randrange(len(sample))
            pieces = [*rng.choices(PIECES, k=2), rng.randbytes(span), b"", sample[other:][:20]]
            data[at : at + span] = rng.choice(pieces)
        yield bytes(data)
