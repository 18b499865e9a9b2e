# Design-based estimates from the survey package.

# Runs `work` on the with-replacement design. By default survey refuses a stratum's only cluster.
survey_with_design <- function(data, design, work) {
  previous <- options(survey.lonely.psu = "adjust")
  on.exit(options(previous))
  rows <- nrow(data)
  work(survey::svydesign(
    ids = data.frame(id = if (is.null(design$clusters)) seq_len(rows) else design$clusters),
    strata = if (!is.null(design$strata)) data.frame(stratum = design$strata),
    weights = if (is.null(design$weights)) rep(1, rows) else design$weights,
    data = data
  ))
}

survey_means <- function(values, groups, count, design) {
  data <- as.data.frame(values)
  survey_with_design(data, design, function(sample) {
    estimate <- variance <- matrix(0, count, ncol(values))
    for (group in intersect(seq_len(count), groups[stats::weights(sample) > 0])) {
      found <- survey::svymean(stats::reformulate(names(data)), sample[groups == group, ])
      estimate[group, ] <- stats::coef(found)
      variance[group, ] <- diag(stats::vcov(found))
    }
    list(estimate = estimate, variance = variance)
  })
}

# For validation: what an R user would write with survey and mitools, from the raw design columns.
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

# For validation: the df and Wilson interval of a share in each group.
survey_wilson <- function(flag, group, design) {
  survey_with_design(data.frame(flag, group), design, function(sample) {
    found <- sapply(sort(unique(group)), function(each) {
      domain <- sample[group == each, ]
      share <- survey::svyciprop(~flag, domain, method = "wilson")
      unname(c(survey::degf(domain), attr(share, "ci")))
    })
    list(df = found[1, ], ci_low = found[2, ], ci_high = found[3, ])
  })
}
