# The multinomial model, by the cat package. A `problem` holds grouped rows (x, counts), the
# numbers of levels, the prior, and the margins (NULL if saturated). Python has checked them all.

cat_prepare <- function(problem) cat::prelim.cat(problem$x, problem$counts, problem$levels)

# A cell that reached zero in one call is "on the boundary" in the next, which is no news.
cat_quiet_zeros <- function(call) {
  withCallingHandlers(call, warning = function(w) {
    if (grepl("boundary", conditionMessage(w))) invokeRestart("muffleWarning")
  })
}

# A function that takes theta through some iterations of EM, ECM or IPF.
cat_maximiser <- function(problem) {
  prior <- problem$prior
  if (!is.null(problem$table)) {
    table <- replace(problem$table + prior - 1, is.na(prior), 0)
    return(function(theta, iterations) {
      cat::ipf(table, problem$margins, theta * sum(table), 0, iterations, showits = FALSE)
    })
  }
  s <- cat_prepare(problem)
  if (is.null(problem$margins)) {
    return(function(theta, iterations) cat::em.cat(s, theta, prior, FALSE, iterations, 0))
  }
  # ecm.cat decides what is zero on the scale of counts.
  rows <- sum(problem$counts)
  function(theta, iterations) {
    cat::ecm.cat(s, problem$margins, theta * rows, prior, FALSE, iterations, 0)
  }
}

# cat says neither whether it converged nor how fast, so single iterations between runs measure that.
cat_em <- function(problem, start, rows, tol, max_iter) {
  maximise <- cat_maximiser(problem)
  iterate <- function(theta, iterations) {
    theta <- cat_quiet_zeros(maximise(theta, iterations))
    array(theta / sum(theta), dim(start))
  }
  theta <- start
  done <- 0
  moved <- 0
  repeat {
    run <- min(done %/% 4, max_iter - done - 1)
    before <- if (run > 0) iterate(theta, run) else theta
    theta <- iterate(before, 1)
    done <- done + run + 1
    change <- abs(theta - before)
    rate <- if (moved > 0) (sum(change) / moved)^(1 / (run + 1)) else 0
    moved <- sum(change)
    converged <- all(change <= tol * pmax(theta, 1 / rows))
    if (converged || done >= max_iter) break
  }
  loglik <- if (is.null(problem$table)) {
    cat::logpost.cat(cat_prepare(problem), theta)
  } else {
    sum((problem$table * log(theta))[problem$table > 0])
  }
  list(theta = theta, loglik = loglik, iterations = done, converged = converged, rate = rate)
}

# A prior of 1 adds nothing, but times the log of an empty cell it gives NaN; NA skips the cell.
cat_logpost <- function(problem, theta) {
  prior <- replace(problem$prior, which(problem$prior == 1), NA)
  cat::logpost.cat(cat_prepare(problem), theta, prior)
}

# A function that takes theta through some steps of a chain.
cat_sampler <- function(problem, monotone = FALSE) {
  prior <- problem$prior
  if (!is.null(problem$table)) {
    return(function(theta, steps) cat::bipf(problem$table, problem$margins, prior, theta, steps))
  }
  s <- cat_prepare(problem)
  if (monotone) {
    # mda.cat rejects the NA that its help page asks for.
    prior[is.na(prior)] <- -999
    function(theta, steps) cat::mda.cat(s, theta, steps, prior)
  } else if (is.null(problem$margins)) {
    function(theta, steps) cat_quiet_zeros(cat::da.cat(s, theta, prior, steps))
  } else {
    function(theta, steps) cat::dabipf(s, problem$margins, theta, steps, prior)
  }
}

cat_da <- function(problem, start, draws, thin, monotone, seed) {
  step <- cat_sampler(problem, monotone)
  cat::rngseed(seed)
  kept <- matrix(0, length(start), draws)
  theta <- start
  for (draw in seq_len(draws)) {
    theta <- step(theta, thin)
    kept[, draw] <- theta
  }
  array(kept, c(dim(start), draws))
}

# One chain for each seed: the completed rows, and each column's share at its first level by step.
cat_chains <- function(problem, start, steps, incomplete, borrowed, seeds) {
  s <- cat::prelim.cat(incomplete, levs = problem$levels)
  first <- lapply(seq_along(dim(start)), function(column) which(slice.index(start, column) == 1))
  lapply(seq_along(seeds), function(chain) {
    for (row in asplit(borrowed[[chain]], 1)) problem$prior[t(row)] <- problem$prior[t(row)] + 1
    step <- cat_sampler(problem)
    cat::rngseed(seeds[chain])
    theta <- start
    shares <- matrix(0, steps, length(first))
    for (each in seq_len(steps)) {
      theta <- step(theta, 1)
      shares[each, ] <- vapply(first, function(cells) sum(theta[cells]), 0)
    }
    list(x = cat::imp.cat(s, theta), shares = shares)
  })
}

# Monotone gaps, a column at a time: given the earlier ones, each has a complete-data posterior.
# mda.cat would do this at once, but gives NaN when a prior is weak and a combination is unseen.
cat_monotone <- function(x, levels, prior, seeds) {
  stages <- lapply(which(colSums(is.na(x)) > 0), function(last) {
    columns <- seq_len(last)
    shapes <- array(rowSums(matrix(prior, prod(levels[columns])), na.rm = TRUE), levels[columns])
    seen <- x[!is.na(x[, last]), columns, drop = FALSE]
    list(
      columns = columns, gaps = which(is.na(x[, last])), free = shapes > 0,
      s = cat::prelim.cat(seen, levs = levels[columns]), prior = replace(shapes, shapes == 0, NA)
    )
  })
  incomplete <- is.na(x[, ncol(x)])
  lapply(seeds, function(seed) {
    cat::rngseed(seed)
    for (stage in stages) {
      theta <- cat::da.cat(stage$s, stage$free / sum(stage$free), stage$prior)
      s <- cat::prelim.cat(x[stage$gaps, stage$columns, drop = FALSE], levs = dim(theta))
      # Draws underflow, and imp.cat gives a row with no probability its last level.
      x[stage$gaps, stage$columns] <- cat::imp.cat(s, theta + 1e-250 * stage$free)
    }
    x[incomplete, , drop = FALSE]
  })
}

cat_impute <- function(incomplete, theta, seed) {
  s <- cat::prelim.cat(incomplete, levs = dim(theta))
  cat::rngseed(seed)
  cat::imp.cat(s, theta)
}
