"""Imputation by chained equations: a regression for each incomplete column, visited in turn."""
