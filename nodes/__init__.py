"""Node types: how they are declared, the built-in ones, and the expressions in their params."""
