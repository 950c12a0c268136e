"""The labelling model: feature space, memory of points and labels, and the vote."""
