"""A read-only view of a model, for showing it."""

from kspine.model.ledger import Ledger


class Portrait:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
