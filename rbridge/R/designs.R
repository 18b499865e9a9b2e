# R's side of the checks in validation/cases/designs.py. Nothing of the Python engine enters.

designs_build <- function(data, name) {
  stratified <- function(ids, ...) {
    survey::svydesign(ids, strata = ~stratum, nest = TRUE, data = data, ...)
  }
  replicated <- function(type, ...) {
    survey::svrepdesign(
      data = data, weights = ~weight, repweights = paste0("^", name, "_"), type = type,
      mse = TRUE, ...
    )
  }
  count <- length(grep("^jk1_", names(data)))
  design <- switch(name,
    clusters = stratified(~psu, weights = ~weight),
    `lonely clusters` = stratified(~lonely, weights = ~weight),
    `corrected rows` = stratified(~1, fpc = ~people),
    `corrected clusters` = stratified(~psu, weights = ~weight, fpc = ~psus),
    `two stages` = stratified(~ lonely + ssu, fpc = ~ psus + ssus),
    brr = replicated("BRR"),
    fay = replicated("Fay", rho = 0.3),
    jk1 = replicated("JK1", scale = (count - 1) / count),
    jkn = survey::as.svrepdesign(stratified(~psu, weights = ~weight), "JKn", mse = TRUE),
    bootstrap = replicated("bootstrap"),
    sdr = replicated("successive-difference")
  )
  design[survey_weights(design) > 0, ]
}

designs_analyses <- list(
  totals = function(d) survey::svyby(~y, ~group, d, survey::svytotal, covmat = TRUE),
  counts = function(d) survey::svytotal(~item, subset(d, flag == 1)),
  means = function(d) survey::svyby(~y, ~group, subset(d, x > -1), survey::svymean, covmat = TRUE),
  shares = function(d) survey::svymean(~item, subset(d, y > 49)),
  correlation = function(d) {
    d <- stats::update(d, xx = x^2, yy = y^2, xy = x * y)
    moments <- survey::svymean(~ x + y + xx + yy + xy, d, return.replicates = TRUE)
    survey::svycontrast(moments, quote(
      log(2 / (1 - (xy - x * y) / sqrt((xx - x^2) * (yy - y^2))) - 1) / 2
    ))
  },
  linear = function(d) survey::svyglm(y ~ x, subset(d, flag == 1)),
  `linear by group` = function(d) survey::svyglm(y ~ 0 + I(1 - flag) + I((1 - flag) * x) + flag + I(flag * x), d),
  logistic = function(d) {
    survey::svyglm(flag ~ x + y, d, family = stats::quasibinomial(), control = list(epsilon = 1e-15, maxit = 100))
  },
  ordinal = function(d) {
    if (!inherits(d, "svyrep.design")) {
      return(survey::svyolr(item ~ x, d, control = list(reltol = 1e-15, maxit = 1000)))
    }
    # svyolr's optimiser leaves errors that a jackknife magnifies; clm takes Newton's steps.
    survey::withReplicates(d, function(w, data) {
      fit <- ordinal::clm(item ~ x, data = cbind(data, w), weights = w, control = list(gradTol = 1e-10))
      c(fit$beta, fit$alpha)
    })
  },
  mixed = function(d) mixed_by_pairs(y ~ x, list(~ 1 | stratum:psu), subset(d, x > -1)),
  quantiles = function(d) survey::svyquantile(~y, subset(d, flag == 0), c(0.3, 0.5))
)

designs_side <- function(frames, name) {
  previous <- options(survey.lonely.psu = "adjust")
  on.exit(options(previous))
  designs <- lapply(frames, function(columns) {
    data <- transform(as.data.frame(columns), item = factor(item), group = factor(group))
    designs_build(data, name)
  })
  found <- lapply(designs_analyses, function(analysis) {
    fits <- lapply(designs, analysis)
    variances <- lapply(fits, function(fit) {
      if (inherits(fit, "newsvyquantile")) diag(survey::SE(fit)^2) else as.matrix(stats::vcov(fit))
    })
    pooled <- mitools::MIcombine(lapply(fits, stats::coef), variances)
    list(unname(stats::coef(pooled)), matrix(stats::vcov(pooled), length(stats::coef(pooled))))
  })
  test <- survey::svychisq(~ item + flag, designs[[1]])
  df <- sapply(designs, function(d) {
    parts <- lapply(c("a", "b", "c"), function(level) d[d$variables$group == level, ])
    sapply(c(parts, list(subset(d, flag == 1))), survey::degf)
  })
  c(found, list(
    `Rao-Scott` = unname(c(test$statistic, test$parameter, test$p.value)), df = apply(df, 1, min)
  ))
}

designs_correlation <- function(x, y) {
  test <- stats::cor.test(x, y)
  unname(c(test$estimate, test$conf.int))
}
