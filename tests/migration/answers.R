# Runs examples.R from the working directory, and saves each variable named on the command line.
source("examples.R")
for (name in commandArgs(trailingOnly = TRUE)) {
  write.table(get(name), paste0(name, ".txt"), row.names = FALSE, col.names = FALSE)
}
