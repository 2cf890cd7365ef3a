"""One attempt of a node, as its function and its expressions see it."""
