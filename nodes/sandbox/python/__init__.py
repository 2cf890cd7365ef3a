"""Python: the standard library reads the code, and Monty runs it in a subprocess."""
