"""Validating IR and compiling it to the plan that runs."""
