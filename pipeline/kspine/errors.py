"""The errors that users can put right themselves."""


class InputError(ValueError):
    """Input was refused, and nothing was changed. The message says what to correct."""


class SnapshotError(InputError):
    """A saved file is damaged, is not a snapshot, or comes from a newer release."""
