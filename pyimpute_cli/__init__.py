"""The `pyimpute` command: it parses, calls and prints."""

from pyimpute_cli.app import main

__all__ = ["main"]
