"""The file way in and out. `reader.read` gives a file's events; `job.Job` is `kspine run`."""
