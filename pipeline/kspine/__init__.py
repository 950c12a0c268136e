"""Label a live stream from a handful of labels."""
