"""The two definition formats, and reading either one into IR."""
