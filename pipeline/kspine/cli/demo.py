"""`kspine demo`."""

from typing import Annotated

from typer import Option


def demo(
    rate: Annotated[
        float, Option(min=0.001, max=1, help="The share of the images that come with a label.")
    ] = 0.05,
    seed: Annotated[int, Option(min=0, help="Sets their order, and which have labels.")] = 0,
) -> None:
    """Watch 1,797 handwritten digits get labelled from a few labels."""
    from kspine.cli import digits

    digits.play(rate, seed)
