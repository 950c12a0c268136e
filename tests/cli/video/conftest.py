from homes import own_folders  # noqa: F401
