"""Params with `{{ }}` or code in them: compiling them, and working out their values."""
