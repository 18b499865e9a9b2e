# Refresh renv.lock from the environment: ./run Rscript scripts/lock-r.R
# Then pin the same versions of the reference packages in environment.yml.

references <- c(
  "norm", "cat", "mix", "Amelia", "MASS", "mice", "mitml", "mitools", "survey", "ordinal", "marginaleffects",
  "nnet", "survival", "lme4", "svylme",
  "ranger", "smcfcs"
)
options(renv.lockfile.version = 1)
lock <- renv::snapshot(lockfile = NULL, packages = references, prompt = FALSE, force = TRUE)
# This placeholder restores from whichever mirror the user has chosen.
lock$R$Repositories <- list(CRAN = "@CRAN@")
renv::lockfile_write(lock, "renv.lock")
