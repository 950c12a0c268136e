"""The page of `kspine video --ui`, and what it calls."""
