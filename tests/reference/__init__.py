"""The whole catalogue, one row at a time in plain Python. It shares no code with the package."""

from tests.reference.recipe import Feature, Reference

__all__ = ["Feature", "Reference"]
