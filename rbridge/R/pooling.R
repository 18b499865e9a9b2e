# Rubin's rules from mice, and joint tests from mitml.

# pool.table is mice::pool after the fits are tidied. It takes one complete-data df at a time.
pooling_combine <- function(estimates, variances, df, level) {
  pooled <- do.call(rbind, lapply(split(seq_along(df), match(df, df)), function(terms) {
    tidy <- data.frame(
      term = factor(rep(terms, each = nrow(estimates))),
      estimate = as.vector(estimates[, terms]),
      std.error = sqrt(as.vector(variances[, terms]))
    )
    withCallingHandlers(
      mice::pool.table(tidy, dfcom = df[terms[1]], conf.level = level),
      # It warns of an infinite df even when that was asked for.
      warning = function(w) if (grepl("Large sample", conditionMessage(w))) invokeRestart("muffleWarning")
    )
  }))
  pooled <- pooled[match(seq_along(df), as.character(pooled$term)), ]
  with(pooled, list(
    estimate = estimate, std_error = std.error, df = df, statistic = statistic, p_value = p.value,
    ci_low = conf.low, ci_high = conf.high, riv = riv, fmi = fmi
  ))
}

# mitml reads any model that has coef and vcov. The first term is the null model's only one.
pooling_wald_test <- function(estimates, covariances, ...) {
  registerS3method("vcov", "pooling_fit", function(object, ...) object$covariance, asNamespace("stats"))
  terms <- paste0("x", 0:ncol(estimates))
  fits <- function(kept) lapply(seq_along(covariances), function(i) {
    covariance <- diag(length(terms))
    covariance[-1, -1] <- covariances[[i]]
    dimnames(covariance) <- list(terms, terms)
    structure(class = "pooling_fit", list(
      coefficients = stats::setNames(c(0, estimates[i, ]), terms)[kept],
      covariance = covariance[kept, kept, drop = FALSE]
    ))
  })
  pooling_test(fits(terms), fits("x0"), ...)
}

pooling_test <- function(full, null, ...) {
  test <- mitml::testModels(full, null, ...)$test
  # D2 can come out below zero, which means the same as zero.
  pmax(unname(test[1, c("F.value", "df2", "P(>F)", "RIV")]), 0)
}

pooling_d1 <- function(estimates, covariances, df) {
  pooling_wald_test(estimates, covariances, method = "D1", df.com = if (is.finite(df)) df)
}

# Estimates whose Wald statistics are the chi-squares given.
pooling_d2 <- function(statistics, k) {
  estimates <- matrix(sqrt(statistics / k), length(statistics), k)
  pooling_wald_test(estimates, rep(list(diag(k)), length(statistics)), method = "D2")
}

pooling_d3 <- function(full, null) {
  refit <- function(arrays) stats::lm(y ~ 0 + x, list(y = arrays[[1]], x = arrays[[2]]))
  pooling_test(lapply(full, refit), lapply(null, refit), method = "D3", ariv = "positive")
}

# The Poisson deviance of counts with equal totals is their G-squared.
pooling_g2 <- function(observed, completed) {
  apply(completed, 1, function(counts) {
    scaled <- sum(counts) * observed / sum(observed)
    sum(stats::poisson()$dev.resids(scaled, counts, rep(1, length(counts))))
  })
}
