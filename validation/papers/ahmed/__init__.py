"""Ahmed (2007): a new way to impute one ordinal item, against two established ones."""
