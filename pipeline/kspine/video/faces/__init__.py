"""Find faces, follow them, and name them."""
