"""The `impute` front door: what every method and engine shares."""
