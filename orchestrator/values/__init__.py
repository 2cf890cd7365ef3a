"""Users' values: how they become JSON, where large ones live, and how secrets stay out of them."""
