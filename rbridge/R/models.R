# What an R user would write for each of analyze's models, from the raw columns, for the checks.

models_formulas <- list(
  poisson = count ~ x + group + offset(log(years)),
  negative_binomial = count ~ x + group + offset(log(years)),
  log_binomial = rare ~ x + group,
  modified_poisson = rare ~ x + group,
  gamma = cost ~ x + group,
  inverse_gamma = cost ~ x + group,
  multinomial = group ~ x + flag,
  cox = Surv(time, died) ~ x + group,
  delayed_cox = Surv(entry, time, died) ~ x * flag + strata(group),
  intercepts = y ~ x + group + (1 | school),
  slopes = y ~ x + group + (1 + x | school),
  uncorrelated = y ~ x + (1 | school) + (0 + x | school),
  nested = y ~ x + (1 | stratum / psu),
  crossed = y ~ x + (1 | school) + (1 | rater)
)

models_random <- list(
  intercepts = list(~ 1 | school), slopes = list(~ 1 + x | school),
  nested = list(~ 1 | stratum, ~ 1 | stratum:psu), crossed = list(~ 1 | school, ~ 1 | rater)
)

models_families <- list(
  poisson = stats::poisson(), log_binomial = stats::binomial("log"),
  modified_poisson = stats::poisson(), gamma = stats::Gamma("log"), inverse_gamma = stats::Gamma()
)

models_frames <- function(frames) {
  lapply(frames, function(columns) transform(as.data.frame(columns), group = factor(group)))
}

models_formula <- function(model) {
  formula <- models_formulas[[model]]
  if (endsWith(model, "cox")) {
    environment(formula) <- list2env(list(Surv = survival::Surv, strata = survival::strata))
  }
  formula
}

# A covariance from glm is a step behind its estimates, so `fit` is run again from them.
models_settled <- function(fit, model) {
  start <- if (model == "log_binomial") c(-1, 0, 0, 0)
  suppressWarnings(fit(stats::coef(fit(start))))
}

models_fit <- function(data, model) {
  formula <- models_formula(model)
  tight <- stats::glm.control(epsilon = 1e-14, maxit = 200)
  switch(model,
    negative_binomial = do.call(MASS::glm.nb, list(formula, data, control = tight)),
    multinomial = do.call(nnet::multinom, list(
      formula, data, Hess = TRUE, model = TRUE, trace = FALSE, reltol = 1e-16, maxit = 1000
    )),
    cox = ,
    delayed_cox = survival::coxph(formula, data, eps = 1e-11, model = TRUE),
    models_settled(function(start) {
      stats::glm(formula, models_families[[model]], data, start = start, control = tight)
    }, model)
  )
}

models_with_mice <- function(frames, model) {
  fits <- lapply(models_frames(frames), models_fit, model)
  as.list(summary(mice::pool(fits))[c("estimate", "std.error", "df")]) |>
    stats::setNames(c("estimate", "std_error", "df"))
}

models_with_survey <- function(frames, model, kind) {
  previous <- options(survey.lonely.psu = "adjust")
  on.exit(options(previous))
  fits <- lapply(models_frames(frames), function(data) {
    if (model == "multinomial") return(models_choices(data))
    if (model %in% names(models_random)) {
      fixed <- if (model %in% c("intercepts", "slopes")) y ~ x + group else y ~ x
      return(mixed_by_pairs(fixed, models_random[[model]], models_design(data, kind)))
    }
    models_survey_fit(models_design(data, kind), model)
  })
  combined <- mitools::MIcombine(lapply(fits, stats::coef), lapply(fits, stats::vcov))
  list(estimate = unname(stats::coef(combined)), std_error = unname(survey::SE(combined)))
}

models_design <- function(data, kind) {
  switch(kind,
    none = survey::svydesign(~1, weights = rep(1, nrow(data)), data = data),
    clusters = subset(
      survey::svydesign(~psu, strata = ~stratum, weights = ~weight, nest = TRUE, data = data),
      inside == 1 & weight > 0
    ),
    replicates = survey::svrepdesign(
      data = data[data$weight > 0, ], weights = ~weight, repweights = "^fay", type = "Fay",
      rho = 0.5, mse = TRUE
    )
  )
}

models_survey_fit <- function(design, model) {
  formula <- models_formula(model)
  if (endsWith(model, "cox") && inherits(design, "svyrep.design")) {
    return(survey::withReplicates(design, function(weights, data) {
      stats::coef(do.call(survival::coxph, list(formula, data, weights = weights, robust = FALSE)))
    }))
  }
  if (endsWith(model, "cox")) {
    return(do.call(survey::svycoxph, list(formula, design)))
  }
  family <- models_families[[model]]
  if (model == "negative_binomial") {
    scaled <- stats::weights(design) / mean(stats::weights(design))
    family <- MASS::negative.binomial(suppressWarnings(do.call(MASS::glm.nb, list(
      formula, design$variables, weights = scaled, control = stats::glm.control(1e-14, 200)
    )))$theta)
  }
  models_settled(function(start) {
    do.call(survey::svyglm, list(formula, design, family = family, start = start, epsilon = 1e-14, maxit = 200))
  }, model)
}

# survey has no multinomial model, but it is a Cox model of a choice within each respondent.
models_choices <- function(data) {
  data$person <- seq_len(nrow(data))
  long <- merge(data, data.frame(choice = levels(data$group)))
  long <- transform(long, time = 1, chosen = choice == group, b = +(choice == "b"), c = +(choice == "c"))
  formula <- Surv(time, chosen) ~ b + I(b * x) + I(b * flag) + c + I(c * x) + I(c * flag) + strata(person)
  environment(formula) <- environment(models_formula("cox"))
  do.call(survey::svycoxph, list(formula, models_design(long, "clusters")))
}

# mice::pool would need broom.mixed, to take these same numbers from each fit.
models_with_lme4 <- function(frames, model) {
  fits <- lapply(models_frames(frames), function(data) {
    lme4::lmer(models_formula(model), data, control = mixed_control())
  })
  estimates <- sapply(fits, lme4::fixef)
  variances <- sapply(fits, function(fit) diag(as.matrix(stats::vcov(fit))))
  pooled <- sapply(seq_len(nrow(estimates)), function(at) {
    found <- mice::pool.scalar(estimates[at, ], variances[at, ], n = stats::df.residual(fits[[1]]), k = 0)
    c(found$qbar, sqrt(found$t), found$df)
  })
  parts <- sapply(fits, function(fit) as.data.frame(lme4::VarCorr(fit))$vcov)
  list(
    estimate = pooled[1, ], std_error = pooled[2, ], df = pooled[3, ],
    variances = sort(rowMeans(parts)),
    icc = sort(utils::head(rowMeans(prop.table(parts, 2)), -1))
  )
}

# svy2lme weights a cluster by its pairs, and has no use for a cluster of one row.
models_with_svylme <- function(frames) {
  fits <- lapply(models_frames(frames), function(data) {
    data$partners <- stats::ave(data$x, data$school, FUN = length) - 1
    data <- transform(data[order(data$school), ], chance = partners / (1 + school %% 4) / 1000)
    design <- survey::svydesign(~school, probs = ~chance, data = data[data$partners > 0, ])
    suppressWarnings(svylme::svy2lme(models_formula("intercepts"), design, method = "nested"))
  })
  combined <- mitools::MIcombine(lapply(fits, stats::coef), lapply(fits, stats::vcov))
  list(
    estimate = unname(stats::coef(combined)), std_error = unname(survey::SE(combined)),
    variances = rev(unname(rowMeans(sapply(fits, function(fit) unlist(stats::coef(fit, random = TRUE))))))
  )
}

models_r_squared <- function(frames, adjusted) {
  fits <- lapply(models_frames(frames), function(data) stats::lm(y ~ x + group, data))
  found <- mice::pool.r.squared(mice::as.mira(fits), adjusted)
  list(estimate = found[1], interval = found[2:3], fmi = found[4])
}
