"""Planting faults in a copy of the native engine, to show that the checks can fail."""
