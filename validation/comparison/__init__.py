"""Which method suits these data? Hide known cells, impute them, and see."""
