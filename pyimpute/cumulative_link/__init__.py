"""Cumulative link models for an ordered response: `polr` and what follows from a fit."""
