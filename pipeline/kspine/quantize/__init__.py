"""Online k-centers."""
