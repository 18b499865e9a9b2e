"""What the normal models share on both engines: priors, draws, and tables as standardised data."""
