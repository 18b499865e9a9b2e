# Install the packages of renv.lock that conda did not supply. A failure is reported, not fatal.

locked <- names(renv::lockfile_read("renv.lock")$Packages)
absent <- function() setdiff(locked, rownames(installed.packages(noCache = TRUE)))

if (length(absent())) {
  # R searches its site library first, from any working directory and from rpy2.
  site <- file.path(R.home(), "site-library")
  dir.create(site, showWarnings = FALSE)
  options(renv.config.cache.enabled = FALSE, renv.config.install.transactional = FALSE)
  # Only CRAN's sources: binaries and system libraries for the system's R do not suit conda's.
  options(
    renv.config.ppm.enabled = FALSE, renv.config.crandb.enabled = FALSE,
    renv.config.sysreqs.check = FALSE
  )
  try(renv::restore(
    lockfile = "renv.lock", library = c(site, .Library), packages = absent(),
    exclude = setdiff(locked, absent()), prompt = FALSE
  ))
  .libPaths(site)
}
if (length(absent())) {
  message(
    "Could not install from CRAN: ", toString(absent()), ". Their checks will use recorded R ",
    "output. To try again, run scripts/set-up."
  )
}
