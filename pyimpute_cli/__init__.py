"""The `pyimpute` command: it parses, calls and prints."""
