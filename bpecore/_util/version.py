"""The package's version, where any layer and the build can read it."""

__version__ = "0.2.0"
