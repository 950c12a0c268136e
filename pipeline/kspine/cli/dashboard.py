"""`kspine dashboard`."""


def dashboard() -> None:
    raise NotImplementedError
