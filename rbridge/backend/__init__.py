"""The R engine: the functions of `pyimpute.native`, each guarding one call to R."""
