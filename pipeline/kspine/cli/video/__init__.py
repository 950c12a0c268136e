"""`kspine video`, which starts in `command`."""
