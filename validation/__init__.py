"""Evidence: agreement with R, simulation studies, and help choosing a method."""
