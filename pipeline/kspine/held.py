"""Many arrays as one argument, for kernels so short that unpacking each would cost the most."""

from typing import Any

from numba import types
from numba.experimental import structref

from kspine.jit import kernel


@structref.register
class _HeldType(types.StructRef):  # type: ignore[misc]
    """The Numba type of `Held`."""


class Held(structref.StructRefProxy):  # type: ignore[misc]
    """A kernel finds in `.parts` the tuple that `hold` was given. The arrays are not copies."""

    parts: Any


structref.define_proxy(Held, _HeldType, ["parts"])


@kernel
def hold(parts: tuple[Any, ...]) -> Held:
    return Held(parts)
