"""The release, which packaging reads too."""

__version__ = "0.3.0"
