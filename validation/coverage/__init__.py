"""Do the defaults give valid inference? A real survey serves as the population."""
