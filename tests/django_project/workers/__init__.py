"""The project has a package of this name, as Edgewise does."""
