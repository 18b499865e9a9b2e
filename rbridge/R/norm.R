# The norm package. Data arrive standardised, which keeps them clear of its missing-value code
# (the largest value plus 1000) and of its one-pass variances. A theta that crosses the bridge is
# the mean above the covariance, on the scale of y.

# rngseed keeps a spare normal deviate, so one seed would give either of two results.
norm_seed <- function(seed) {
  probe <- matrix(c(-1, 1, NA))
  s <- norm::prelim.norm(probe)
  standard <- norm::makeparam.norm(s, list(0, matrix(1)))
  norm::rngseed(1)
  if (norm::imp.norm(s, standard, probe)[3] > 0) {
    complete <- probe[1:2, , drop = FALSE]
    norm::imp.norm(norm::prelim.norm(complete), standard, complete)
  }
  norm::rngseed(seed)
}

# Blank rows tell nothing about the parameters, and only slow convergence.
norm_summary <- function(y) norm::prelim.norm(y[rowSums(!is.na(y)) > 0, , drop = FALSE])

norm_pack <- function(s, theta) {
  norm::makeparam.norm(s, list(theta[1, ], theta[-1, , drop = FALSE]))
}

norm_unpack <- function(s, packed) {
  parameters <- norm::getparam.norm(s, packed)
  rbind(parameters$mu, parameters$sigma, deparse.level = 0)
}

# norm reads a prior on the scale of its own standardised data.
norm_prior <- function(s, prior) {
  list(prior$tau, prior$df, (prior$mean - s$xbar) / s$sdv, prior$scale / outer(s$sdv, s$sdv))
}

# One step from each of `thetas`, (count, p + 1, p), as (p + 1, p, count).
norm_em_steps <- function(y, prior, thetas) {
  s <- norm_summary(y)
  prior <- norm_prior(s, prior)
  step <- function(each) {
    packed <- norm_pack(s, matrix(thetas[each, , ], s$p + 1))
    norm_unpack(s, norm::em.norm(s, packed, FALSE, 1, prior = prior))
  }
  vapply(seq_len(nrow(thetas)), step, matrix(0, s$p + 1, s$p))
}

# em.norm tells neither its iterations nor whether it converged, so it is run a step at a time.
# Returns the last two iterates; an iterate that is not finite ends the run.
norm_em <- function(y, prior, theta, tol, max_iter) {
  s <- norm_summary(y)
  prior <- norm_prior(s, prior)
  current <- norm_pack(s, theta)
  for (iteration in seq_len(max_iter)) {
    previous <- current
    current <- norm::em.norm(s, previous, FALSE, 1, prior = prior)
    change <- max(abs(current - previous))
    if (!is.finite(change) || change <= tol) break
  }
  list(
    theta = norm_unpack(s, current), previous = norm_unpack(s, previous),
    loglik = if (is.finite(change)) norm_loglik(s, current) else NA_real_,
    iterations = iteration, converged = isTRUE(change <= tol)
  )
}

norm_loglik <- function(s, packed) {
  norm::loglik.norm(s, packed) - sum((s$n - s$nmis) * (log(s$sdv) + log(2 * pi) / 2))
}

norm_log_densities <- function(y, prior, theta) {
  s <- norm_summary(y)
  packed <- norm_pack(s, theta)
  kernel <- norm::logpost.norm(s, packed, norm_prior(s, prior)) - norm::loglik.norm(s, packed)
  c(norm_loglik(s, packed), kernel - (prior$df + s$p + 2) * sum(log(s$sdv)))
}

# Every step, as (p + 1, p, steps). A step that is not finite ends the chain; the rest stay NA.
norm_steps <- function(s, prior, theta, steps, monotone = FALSE) {
  prior <- norm_prior(s, prior)
  packed <- norm_pack(s, theta)
  drawn <- matrix(NA_real_, length(packed), steps)
  for (step in seq_len(steps)) {
    packed <- if (monotone) norm::mda.norm(s, packed) else norm::da.norm(s, packed, prior)
    if (!all(is.finite(packed))) break
    drawn[, step] <- packed
  }
  values <- drawn[s$psi[, -1], , drop = FALSE] * c(outer(c(1, s$sdv), s$sdv))
  array(values + c(rbind(s$xbar, matrix(0, s$p, s$p))), c(s$p + 1, s$p, steps))
}

norm_da <- function(y, prior, theta, steps, seed, monotone) {
  norm_seed(seed)
  norm_steps(norm_summary(y), prior, theta, steps, monotone)
}

# A function that draws y's gaps. Two added rows give every column a spread.
norm_filler <- function(y) {
  y <- rbind(y, -1, 1)
  s <- norm::prelim.norm(y)
  function(theta) norm::imp.norm(s, norm_pack(s, theta), y)[is.na(y)]
}

norm_impute <- function(y, theta, seed) {
  norm_seed(seed)
  norm_filler(y)(theta)
}

# For each seed, a chain's last draw, its imputation, and the means and variances of `traced`.
norm_imputations <- function(y, prior, theta, steps, seeds, traced) {
  s <- norm_summary(y)
  fill <- norm_filler(y)
  first <- (traced - 1) * (s$p + 1) + 1
  lapply(seeds, function(seed) {
    norm_seed(seed)
    thetas <- matrix(norm_steps(s, prior, theta, steps), ncol = steps)
    finished <- sum(!is.na(thetas[1, ]))
    last <- if (finished) matrix(thetas[, finished], s$p + 1) else theta
    list(
      theta = last, cells = if (finished == steps) fill(last) else NA_real_,
      trace = thetas[c(first, first + traced), , drop = FALSE]
    )
  })
}

norm_draw_parameters <- function(prior, size, seed) {
  p <- length(prior$mean)
  s <- norm::prelim.norm(matrix(c(-1, 1), 2, p))
  norm_seed(seed)
  draw <- function(each) norm_unpack(s, norm::ninvwish(s, norm_prior(s, prior)))
  vapply(seq_len(size), draw, matrix(0, p + 1, p))
}
