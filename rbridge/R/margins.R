# R's side of the checks of contrasts, margins and predictions. Each analysis is run on every
# frame as a script would run it, and pooled by mitools. The bridge itself calls none of this.

margins_frames <- function(frames) {
  lapply(frames, function(columns) {
    transform(as.data.frame(columns), item = factor(item), arm = factor(arm))
  })
}

margins_design <- function(frame, replicates = FALSE) {
  design <- survey::svydesign(~psu, strata = ~stratum, weights = ~weight, nest = TRUE, data = frame)
  if (replicates) survey::as.svrepdesign(design, "JKn", mse = TRUE) else design
}

margins_model <- function(frame, model, design = NULL) {
  if (endsWith(model, "cox")) return(margins_cox(frame, model == "stratified cox"))
  formula <- switch(model,
    linear = y ~ x * arm + I(x^2),
    logistic = flag ~ x * arm,
    poisson = count ~ x + arm + offset(log(weight)),
    item ~ x + arm
  )
  family <- switch(model, logistic = stats::binomial(), poisson = stats::poisson(), stats::gaussian())
  if (!is.null(design)) {
    if (model == "logistic") family <- stats::quasibinomial()
    return(do.call(survey::svyglm, list(formula, design, family = family, epsilon = 1e-14)))
  }
  switch(model,
    polr = do.call(ordinal::clm, list(formula, data = frame, gradTol = 1e-10)),
    multinomial = do.call(nnet::multinom, list(
      formula, frame, trace = FALSE, Hess = TRUE, reltol = 1e-16, abstol = 0, maxit = 5000
    )),
    {
      fit <- do.call(stats::glm, list(formula, family, frame, epsilon = 1e-14))
      # glm's covariance is that of the step before its last.
      do.call(stats::glm, list(formula, family, frame, start = stats::coef(fit)))
    }
  )
}

margins_pooled <- function(found) {
  estimates <- lapply(found, function(each) as.vector(each[[1]]))
  pooled <- mitools::MIcombine(estimates, lapply(found, function(each) unname(as.matrix(each[[2]]))))
  list(estimate = unname(pooled$coefficients), std_error = unname(sqrt(diag(pooled$variance))))
}

# Conditional variances. Rows come by outcome and then by level, and are put the other way round.
margins_marginaleffects <- function(frames, model, what, survey) {
  margins_pooled(lapply(margins_frames(frames), function(frame) {
    fit <- margins_model(frame, model, if (survey) margins_design(frame))
    weights <- if (survey) frame$weight else FALSE
    type <- if (endsWith(model, "cox")) "risk"
    run <- function(quantity, ...) quantity(fit, newdata = frame, wts = weights, type = type, ...)
    previous <- options(
      marginaleffects_numDeriv = list(method = "Richardson", method.args = list(r = 2)),
      marginaleffects_safe = FALSE
    )
    on.exit(options(previous))
    found <- switch(what,
      levels = run(marginaleffects::avg_predictions, variables = "arm"),
      values = run(marginaleffects::avg_predictions, variables = list(x = c(-1, 0.5))),
      difference = run(marginaleffects::avg_comparisons, variables = "arm"),
      ratio = run(marginaleffects::avg_comparisons, variables = "arm", comparison = "lnratioavg"),
      slope = run(marginaleffects::avg_slopes, variables = "x", eps = 1e-3),
      predict = marginaleffects::predictions(fit, newdata = frame[1:4, ], type = c(type, "response")[1])
    )
    outcomes <- if (model %in% c("polr", "multinomial")) nlevels(frame$item) else 1
    order <- as.vector(t(matrix(seq_len(nrow(found)), ncol = outcomes)))
    list(found$estimate[order], stats::vcov(found)[order, order])
  }))
}

# Unconditional variances, by refitting under jackknife weights.
margins_replicated <- function(frames) {
  margins_pooled(lapply(margins_frames(frames), function(frame) {
    found <- survey::withReplicates(margins_design(frame, replicates = TRUE), function(w, data) {
      data$w <- w / mean(w)
      fit <- stats::glm(flag ~ x * arm, stats::quasibinomial, data, w, epsilon = 1e-14)
      sapply(levels(data$arm), function(level) {
        stats::weighted.mean(stats::predict(fit, transform(data, arm = level), type = "response"), w)
      })
    })
    list(stats::coef(found), stats::vcov(found))
  }))
}

# Unconditional variances by linearisation, from survey's influence values and its own totals.
margins_linearised <- function(frames) {
  note_if_old("influence")
  margins_pooled(lapply(margins_frames(frames), function(frame) {
    design <- margins_design(frame)
    start <- stats::coef(margins_model(frame, "logistic", design))
    fit <- do.call(survey::svyglm, list(
      flag ~ x * arm, design, family = stats::quasibinomial(), start = start, influence = TRUE
    ))
    shares <- frame$weight / sum(frame$weight)
    parts <- lapply(levels(frame$arm), function(level) {
      rows <- transform(frame, arm = factor(level, levels(arm)))
      x <- stats::model.matrix(~ x * arm, rows)
      p <- stats::plogis(drop(x %*% stats::coef(fit)))
      through_fit <- attr(fit, "influence") %*% colSums(shares * p * (1 - p) * x)
      list(sum(shares * p), drop(through_fit) + shares * (p - sum(shares * p)))
    })
    influence <- sapply(parts, `[[`, 2) / frame$weight
    list(sapply(parts, `[[`, 1), stats::vcov(survey::svytotal(influence, design)))
  }))
}

margins_svypredmeans <- function(frames) {
  margins_pooled(lapply(margins_frames(frames), function(frame) {
    design <- margins_design(frame)
    adjusted <- do.call(survey::svyglm, list(y ~ x, design))
    found <- survey::svypredmeans(adjusted, ~arm)
    order <- order(names(stats::coef(found)))
    list(stats::coef(found)[order], stats::vcov(found)[order, order])
  }))
}

margins_svycontrast <- function(frames, what) {
  margins_pooled(lapply(margins_frames(frames), function(frame) {
    design <- margins_design(frame)
    fit <- do.call(survey::svyglm, list(y ~ x + arm, design))
    means <- survey::svyby(~y, ~arm, design, survey::svymean, covmat = TRUE)
    found <- switch(what,
      linear = survey::svycontrast(fit, list(c(armc = 1, armb = -1), c(x = 2, armb = 0.5))),
      nonlinear = survey::svycontrast(fit, list(quote(armb / x), quote(exp(x / 10) * log(`(Intercept)`)))),
      groups = survey::svycontrast(means, list(c(-1, 1, 0), c(-1, 0, 1)))
    )
    list(stats::coef(found), stats::vcov(found))
  }))
}

margins_cox <- function(frame, stratified, weights = NULL) {
  formula <- if (stratified) Surv(entry, time, died) ~ x + arm + strata(flag) else Surv(time, died) ~ x * arm
  environment(formula) <- environment(models_formula("cox"))
  do.call(survival::coxph, list(formula, frame, weights = weights, robust = FALSE, model = TRUE, eps = 1e-11))
}

# Survival's errors allow for the baseline in survfit, but not in marginaleffects.
margins_survfit <- function(frames, stratified) {
  margins_pooled(lapply(margins_frames(frames), function(frame) {
    curves <- survival::survfit(margins_cox(frame, stratified), frame[1:4, ])
    found <- summary(curves, times = c(3, 8))
    list(found$surv, diag(as.vector(found$std.err)^2))
  }))
}

# Mean survival under a design. Its linearisation is the derivative by each cluster's weights.
margins_survival <- function(frames, replicates) {
  margins_pooled(lapply(margins_frames(frames), function(frame) {
    means <- function(w, data) {
      fit <- margins_cox(data[w > 0, ], TRUE, w[w > 0])
      base <- summary(survival::survfit(fit, data.frame(x = 0, arm = "a")), times = 5)$cumhaz[data$flag + 1]
      sapply(c(0, stats::coef(fit)[-1]), function(arm) {
        stats::weighted.mean(exp(-base * exp(stats::coef(fit)[1] * data$x + arm)), w)
      })
    }
    design <- margins_design(frame, replicates)
    if (replicates) return(list(means(frame$weight, frame), stats::vcov(survey::withReplicates(design, means))))
    cluster <- as.integer(interaction(frame$stratum, frame$psu, drop = TRUE))
    totals <- t(sapply(seq_len(max(cluster)), function(at) {
      moved <- sapply(c(1e-3, -1e-3), function(step) means(frame$weight * (1 + step * (cluster == at)), frame))
      (moved[, 1] - moved[, 2]) / 2e-3
    }))
    influence <- totals[cluster, ] / tabulate(cluster)[cluster] / frame$weight
    list(means(frame$weight, frame), stats::vcov(survey::svytotal(influence, design)))
  }))
}
