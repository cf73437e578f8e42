"""The ``borrowstat`` command. It uses the public API only, and imports it when a command runs."""

from ._main import main

__all__ = ["main"]
