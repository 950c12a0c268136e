"""`kspine video`."""


def video() -> None:
    raise NotImplementedError
