"""Running a node, and saying what came of it."""
