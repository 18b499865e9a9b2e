"""Running the same computation on both engines and judging the difference."""
