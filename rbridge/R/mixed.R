# Linear mixed models from lme4::lmer, on ready matrices.

# Each of `parts` has its groups' `codes` and its columns `z`.
mixed_fit <- function(x, y, parts) {
  data <- list(x = as.matrix(x), y = y)
  for (at in seq_along(parts)) {
    data[[paste0("z", at)]] <- as.matrix(parts[[at]]$z)
    data[[paste0("g", at)]] <- factor(parts[[at]]$codes)
  }
  random <- sprintf("(0 + z%1$d | g%1$d)", seq_along(parts))
  fit <- lme4::lmer(stats::reformulate(c("0", "x", random), "y"), data, control = mixed_control())
  covariances <- lme4::VarCorr(fit)[paste0("g", seq_along(parts))]
  list(
    params = lme4::fixef(fit),
    covariance = as.matrix(stats::vcov(fit)),
    random = unname(lapply(covariances, function(each) matrix(each, nrow(each)))),
    residual = stats::sigma(fit)^2
  )
}

# By default lmer stops at about four digits.
mixed_control <- function() {
  lme4::lmerControl("bobyqa", optCtrl = list(rhobeg = 0.02, rhoend = 1e-10), calc.derivs = FALSE)
}

# For the checks: the design-based equations written out over every pair of rows, with survey's
# variances. No package fits these under one final weight. `random` holds formulas ~ terms | group.
mixed_by_pairs <- function(fixed, random, design) {
  everyone <- survey_weights(design)
  data <- design$variables[everyone > 0, ]
  w <- everyone[everyone > 0]
  x <- stats::model.matrix(fixed, data)
  y <- data[[all.vars(fixed)[1]]]
  parts <- lapply(random, mixed_pairs, data, w)
  changes <- c(do.call(c, lapply(parts, `[[`, "changes")), list(diag(nrow(x))))
  owner <- rep(seq_along(parts), sapply(parts, function(part) length(part$changes)))
  finest <- parts[[which.max(sapply(parts, function(part) ncol(part$z) * nlevels(part$group)))]]
  kernels <- c(Map(function(at, change) parts[[at]]$shares * change, owner, changes[seq_along(owner)]), list(mixed_sweep(finest)))
  expected <- lapply(changes, function(change) sapply(kernels, function(kernel) rowSums(kernel * change)))
  nearby <- lapply(parts, function(part) part$means %*% x)
  shared <- Map(function(at, change) rowSums(parts[[at]]$means * change), owner, changes[seq_along(owner)])

  products <- function(beta) sapply(kernels, function(kernel) drop(y - x %*% beta) * (kernel %*% (y - x %*% beta)))
  solved <- function(w, rho = rep(0, length(parts))) {
    repeat {
      h <- x - Reduce(`+`, Map(`*`, rho, nearby))
      beta <- drop(solve(crossprod(h * w, x), crossprod(h * w, y)))
      slopes <- sapply(expected, function(each) colSums(each * w))
      theta <- solve(slopes, colSums(products(beta) * w))
      possible <- ifelse(c(tabulate(owner)[owner] == 1, FALSE), pmax(theta, 0), theta)
      total <- sum(possible * sapply(changes, function(change) sum(w * diag(change))))
      before <- rho
      rho <- tapply(possible[seq_along(owner)] * sapply(shared, function(each) sum(w * each)), owner, sum) / total
      if (max(abs(rho - before)) < 1e-11) return(list(beta = beta, theta = theta, h = h, slopes = slopes, rho = rho))
    }
  }
  fit <- solved(w)
  of_beta <- (fit$h * w * drop(y - x %*% fit$beta)) %*% solve(crossprod(x, fit$h * w))
  moved <- numDeriv::jacobian(function(beta) colSums(products(beta) * w), fit$beta, method.args = list(r = 2, d = 0.01))
  errors <- w * (products(fit$beta) - Reduce(`+`, Map(`*`, fit$theta, expected))) + of_beta %*% t(moved)
  influence <- cbind(of_beta, errors %*% t(solve(fit$slopes)))

  of_total <- function(rows) {
    values <- matrix(0, length(everyone), ncol(influence))
    values[everyone > 0, ] <- influence * rows / w
    unclass(stats::vcov(survey::svytotal(values, design)))[, ]
  }
  replicated <- inherits(design, "svyrep.design")
  covariance <- if (!replicated) of_total(TRUE) else {
    stats::vcov(survey::withReplicates(design, function(weights, data) {
      unlist(solved(weights[everyone > 0], fit$rho)[c("beta", "theta")])
    }))[, ]
  }
  units <- if (replicated) round(stats::weights(design, "analysis") / everyone, 5) else design$cluster[1]
  units <- do.call(paste, as.data.frame(units)[everyone > 0, , drop = FALSE])
  groups <- lapply(parts, `[[`, "group")
  inside <- function(inner, outer) all(tapply(outer, inner, function(each) length(unique(each))) == 1)
  twice <- 0
  for (at in seq_along(groups)) {
    group <- groups[[at]]
    if (inside(group, units) || any(vapply(groups[-at], function(outer) inside(group, outer), TRUE))) next
    covariance <- covariance + crossprod(rowsum(influence, group)) * nlevels(group) / (nlevels(group) - 1)
    # A lonely cluster is centred on the mean of all, which is zero for the whole influence.
    previous <- options(survey.lonely.psu = "certainty")
    twice <- twice + Reduce(`+`, lapply(levels(group), function(level) of_total(group == level)))
    options(previous)
    lonely <- if (!replicated) design$fpc$sampsize[everyone > 0, 1] == 1 else FALSE
    twice <- twice + crossprod(rowsum(influence * lonely, paste(group, units)))
  }
  if (min(eigen(covariance - twice)$values) > -1e-12) covariance <- covariance - twice
  structure(c(fit$beta, fit$theta), var = unname(covariance), class = "svystat")
}

mixed_pairs <- function(random, data, w) {
  group <- interaction(data[all.vars(random[[2]][[3]])], drop = TRUE)
  z <- stats::model.matrix(stats::as.formula(call("~", random[[2]][[2]])), data)
  same <- outer(group, group, "==")
  shares <- t((same - diag(length(w))) * w)
  shares <- shares / pmax(rowSums(shares), 1e-300)
  cells <- which(upper.tri(diag(ncol(z)), diag = TRUE), arr.ind = TRUE)
  changes <- lapply(seq_len(nrow(cells)), function(at) {
    product <- outer(z[, cells[at, 1]], z[, cells[at, 2]])
    same * if (cells[at, 1] == cells[at, 2]) product else product + t(product)
  })
  list(group = group, z = z, shares = shares, means = shares + diag(1 * (rowSums(shares) == 0)), changes = changes)
}

mixed_sweep <- function(part) {
  sweep <- 0 * part$shares
  for (rows in split(seq_along(part$group), part$group)) {
    own <- qr(part$z[rows, , drop = FALSE])
    sweep[rows, rows] <- qr.resid(own, diag(length(rows))) * length(rows) / max(length(rows) - own$rank, 1)
  }
  sweep
}
