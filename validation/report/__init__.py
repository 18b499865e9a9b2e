"""Reports: one self-contained HTML page beside a JSON file."""
