# Bootstrap and EM through Amelia. `y` is a numeric matrix; priors and bounds are Amelia's matrices.

# One Amelia run, with its estimate on y's scale and in y's order; `completed` is NULL if it failed.
emb_run <- function(y, ridge, tol, priors, bounds = NULL, start = NULL, ...) {
  # Amelia sorts columns by their gaps but keeps the old labels, so it is given them sorted.
  sorted <- order(colSums(is.na(y)))
  back <- order(sorted)
  if (!is.null(priors)) priors[, 2] <- back[priors[, 2]]
  if (!is.null(bounds)) bounds[, 1] <- back[bounds[, 1]]
  x <- y[, sorted]
  colnames(x) <- paste0("v", seq_along(sorted))
  centre <- colMeans(x, na.rm = TRUE)
  scale <- apply(x, 2, stats::sd, na.rm = TRUE)
  # Amelia leaves a column with no observed value on its own scale.
  centre[is.na(centre)] <- 0
  scale[is.na(scale)] <- 1
  startvals <- 0
  if (!is.null(start)) {
    mean <- (start$mean[sorted] - centre) / scale
    cov <- start$cov[sorted, sorted] / outer(scale, scale)
    startvals <- unname(rbind(c(-1, mean), cbind(mean, cov)))
  }
  # Python has checked the input, and Amelia's own check would refuse a ridge on few rows.
  utils::capture.output(out <- Amelia::amelia(
    x, m = 1, p2s = 0, incheck = FALSE, autopri = 0, empri = ridge, tolerance = tol,
    priors = priors, bounds = bounds, startvals = startvals, ...
  ))
  if (!out$code %in% c(1, 2)) stop("Amelia returned code ", out$code, ": ", out$message)
  completed <- out$imputations[[1]]
  history <- out$iterHist[[1]]
  # Rounding lets some singular estimates through with code 1.
  usable <- out$code == 1 && is.matrix(completed) && rcond(out$covMatrices[, , 1]) > 1e-12
  list(
    completed = if (usable) completed[, back],
    mean = unname(centre + scale * out$mu[, 1])[back],
    cov = unname(out$covMatrices[, , 1] * outer(scale, scale))[back, back],
    steps = NROW(history),
    converged = !is.matrix(history) || history[nrow(history), 1] == 0
  )
}

# Amelia leaves a row with no observed value empty: draw it from the same estimate.
emb_blank_row <- function(fit, priors, bounds, max_resample) {
  precision <- solve(fit$cov)
  pull <- precision %*% fit$mean
  for (each in seq_len(NROW(priors))) {
    j <- priors[each, 2]
    precision[j, j] <- precision[j, j] + priors[each, 4]^-2
    pull[j] <- pull[j] + priors[each, 3] * priors[each, 4]^-2
  }
  mean <- solve(precision, pull)[, 1]
  root <- chol(precision)
  for (attempt in 0:max_resample) {
    drawn <- mean + backsolve(root, stats::rnorm(length(mean)))
    bounded <- drawn[bounds[, 1]]
    if (all(bounded >= bounds[, 2] & bounded <= bounds[, 3])) return(drawn)
  }
  replace(drawn, bounds[, 1], pmin(pmax(bounded, bounds[, 2]), bounds[, 3]))
}

# Amelia reuses its normal deviates, so each attempt, and the blank rows, take a seed of their own.
emb_imputation <- function(y, seed, ridge, bootstrap, tol, max_iter, attempts, priors, bounds,
                           max_resample) {
  set.seed(seed)
  seeds <- sample.int(.Machine$integer.max, attempts + 1)
  blank <- rowSums(!is.na(y)) == 0
  kept_priors <- emb_priors_of(priors, !blank)
  for (attempt in seq_len(attempts)) {
    set.seed(seeds[attempt])
    fit <- emb_run(
      y[!blank, ], ridge, tol, kept_priors, bounds,
      max.resample = max_resample, emburn = c(0, max_iter),
      boot.type = if (bootstrap) "ordinary" else "none"
    )
    if (is.null(fit$completed)) next
    gaps <- is.na(y)
    y[!blank, ] <- fit$completed
    set.seed(seeds[attempts + 1])
    for (row in which(blank)) {
      y[row, ] <- emb_blank_row(fit, priors[priors[, 1] == row, , drop = FALSE], bounds, max_resample)
    }
    fit$completed <- NULL
    return(c(fit, list(cells = y[gaps], redraws = attempt - 1)))
  }
  list(cov = fit$cov)
}

# The priors of y[kept, ].
emb_priors_of <- function(priors, kept) {
  if (is.null(priors) || !any(kept[priors[, 1]])) return(NULL)
  priors <- priors[kept[priors[, 1]], , drop = FALSE]
  priors[, 1] <- cumsum(kept)[priors[, 1]]
  priors
}

# Amelia keeps no iterates, so it is run one iteration at a time.
emb_path <- function(y, start, ridge, tol, max_iter, priors) {
  kept <- rowSums(!is.na(y)) > 0
  priors <- emb_priors_of(priors, kept)
  path <- list(start)
  for (step in seq_len(max_iter)) {
    last <- path[[step]]
    fit <- emb_run(y[kept, ], ridge, tol, priors, start = last, emburn = c(1, 1), boot.type = "none")
    if (is.null(fit$completed)) return(list(cov = fit$cov))
    path[[step + 1]] <- fit[c("mean", "cov")]
    converged <- max(abs(c(fit$mean - last$mean, fit$cov - last$cov))) <= tol
    if (converged) break
  }
  list(path = path, converged = converged)
}
