"""Demirtas (2006): impute and then cut (IMVNO), or cut and then impute (OILLM)?"""
