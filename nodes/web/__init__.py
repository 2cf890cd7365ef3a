"""Making HTTP requests for nodes, to the addresses that are allowed."""
