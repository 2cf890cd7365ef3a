"""What a node type is: its function, its params and its hooks."""
