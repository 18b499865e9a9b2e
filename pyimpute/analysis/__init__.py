"""Analysing completed data: pooled estimates, joint tests, summaries and sensitivity."""
