"""The `eigencut` command."""

from eigencut.cli.app import main

__all__ = ["main"]
