def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of test names.

    An archive holds the time at which it was made, and parallel workers must agree on the names.
    """
    return argname if isinstance(val, bytes) else None
