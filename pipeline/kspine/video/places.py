"""The user's own folders, in which work on video is kept between runs."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """For what can be made again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kspine/features"


def data_folder() -> Path:
    """For what cannot."""
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "kspine"
