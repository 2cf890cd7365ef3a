"""Turning an analysed workflow into TypeScript that is the same for every target."""
