"""One module per command, holding a function of that name. Heavy imports go inside it."""
