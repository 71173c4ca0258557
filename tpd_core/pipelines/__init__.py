"""TPD in stock diffusers pipelines."""

from .attachment import attach

__all__ = ["attach"]
