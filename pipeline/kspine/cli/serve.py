"""`kspine serve`."""


def serve() -> None:
    raise NotImplementedError
