"""Frames in, labels out."""
