"""Which node types there are: the users' own, loading them, and telling other processes of them."""
