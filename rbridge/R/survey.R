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
