"""Events, and the one loop that every way in drives. Nothing here reads a file or a clock."""
