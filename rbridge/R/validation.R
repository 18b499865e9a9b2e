# The packages as a script in R would call them, without the bridge's guards. Only validation's
# cases use these.

# What norm alone makes of the data, for showing where it goes wrong.
norm_unguarded_mean <- function(y) {
  s <- norm::prelim.norm(y)
  norm::getparam.norm(s, norm::em.norm(s, showits = FALSE, criterion = 1e-13))$mu
}

# What Amelia's own options do: `options` go to it as they are, on `columns`.
# Each of `seeds` makes one call. Returns the imputations, the estimates, and its diagnostics.
emb_direct <- function(columns, options, seeds, overimpute = NULL, disperse = FALSE) {
  x <- as.data.frame(columns)
  lapply(seeds, function(seed) {
    set.seed(seed)
    utils::capture.output(out <- do.call(Amelia::amelia, c(list(x = x, p2s = 0), options)))
    if (out$code != 1) stop("Amelia returned code ", out$code, ": ", out$message)
    found <- list(
      imputations = unname(lapply(out$imputations, data.matrix)),
      mean = out$mu[, 1],
      cov = out$covMatrices[, , 1]
    )
    if (is.null(overimpute) && !disperse) return(found)
    # Both diagnostics always plot.
    grDevices::pdf(NULL)
    on.exit(grDevices::dev.off())
    if (disperse) found$disperse <- Amelia::disperse(out, m = 2)
    if (!is.null(overimpute)) {
      found$overimpute <- do.call(Amelia::overimpute, c(list(out), overimpute))
    }
    found
  })
}

# MASS::polr as a script would call it, for checks of what the bridge otherwise does in Python:
# the model matrix, scaling, predictions and anova. Integer columns are factors.
polr_unguarded <- function(y, columns, weights, link, reltol, interactions) {
  typed <- lapply(columns, function(x) if (is.integer(x)) factor(x) else x)
  frame <- data.frame(y = factor(y), typed)
  fit_to <- function(formula) {
    control <- list(reltol = reltol, maxit = 5000)
    do.call(MASS::polr, list(formula, frame, weights, method = link, Hess = TRUE, control = control))
  }
  fit <- fit_to(if (interactions) y ~ .^2 else y ~ .)
  comparison <- if (interactions) stats::anova(fit_to(y ~ .), fit)[2, ]
  list(
    estimates = c(fit$coefficients, fit$zeta), `standard errors` = sqrt(diag(stats::vcov(fit))),
    predictions = stats::predict(fit, frame, type = "probs"), AIC = stats::AIC(fit),
    `likelihood ratio` = comparison[["LR stat."]], `p-value` = comparison[["Pr(Chi)"]]
  )
}

# mice's own D3 of y ~ x + z against y ~ x, which validation sets beside Meng and Rubin's.
pooling_mice_d3 <- function(frames) {
  fits <- function(formula) {
    mice::as.mira(lapply(frames, function(columns) stats::lm(formula, as.data.frame(columns))))
  }
  unname(mice::D3(fits(y ~ x + z), fits(y ~ x))$result[1])
}

# What an R user would write with survey and mitools, from the raw design columns.
survey_mitools <- function(frames, analysis) {
  frames <- lapply(frames, function(columns) {
    transform(as.data.frame(columns), item = factor(item), group = factor(group))
  })
  designs <- survey::svydesign(
    ids = ~psu, strata = ~stratum, weights = ~weight, nest = TRUE,
    data = mitools::imputationList(frames)
  )
  fit <- switch(analysis,
    shares = function(design) survey::svymean(~item, design),
    means = function(design) survey::svyby(~y, ~group, design, survey::svymean, covmat = TRUE),
    linear = function(design) survey::svyglm(y ~ x + group, design),
    logistic = function(design) {
      survey::svyglm(flag ~ x + group, design, family = stats::quasibinomial, epsilon = 1e-14)
    }
  )
  combined <- mitools::MIcombine(lapply(designs$designs, fit))
  list(estimate = unname(stats::coef(combined)), std_error = unname(survey::SE(combined)))
}

# The df and Wilson interval of a share in each group.
survey_wilson <- function(flag, group, design) {
  note_if_old("wilson")
  survey_with_design(data.frame(flag, group), design, function(sample) {
    found <- sapply(sort(unique(group)), function(each) {
      domain <- sample[group == each, ]
      share <- survey::svyciprop(~flag, domain, method = "wilson")
      unname(c(survey::degf(domain), attr(share, "ci")))
    })
    list(df = found[1, ], ci_low = found[2, ], ci_high = found[3, ])
  })
}

# smcfcs's completed data, as matrices. `formula` is one of the cases' own.
smcfcs_direct <- function(columns, kind, formula, methods, m, iterations, seed) {
  # smcfcs looks for Surv() on the search path.
  suppressPackageStartupMessages(library(survival))
  set.seed(seed)
  utils::capture.output(out <- smcfcs::smcfcs(
    as.data.frame(columns), smtype = kind, smformula = formula, method = methods,
    m = m, numit = iterations, rjlimit = 5000
  ))
  lapply(out$impDatasets, data.matrix)
}
