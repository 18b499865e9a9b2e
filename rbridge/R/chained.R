# Chained equations by mice. `values` holds numbers, or level codes from 0 where `levels` > 0.
chained_mice <- function(values, levels, ordered, methods, predicts, m, iterations, donors, seed) {
  data <- lapply(seq_along(levels), function(j) {
    if (levels[j] == 0) {
      return(values[, j])
    }
    factor(values[, j], seq_len(levels[j]) - 1, ordered = ordered[j])
  })
  names <- sprintf("v%dv", seq_along(levels))
  data <- stats::setNames(as.data.frame(data), names)
  dimnames(predicts) <- list(names, names)
  # Left to itself, mice leaves a collinear column unimputed and swaps polr for multinom unseen.
  fit <- mice::mice(
    data,
    m = m, method = methods, predictorMatrix = predicts, maxit = iterations, seed = seed,
    printFlag = FALSE, donors = donors, remove.collinear = FALSE, remove.constant = FALSE,
    polr.to.loggedEvents = TRUE, nnet.MaxNWts = 1e6
  )
  incomplete <- which(methods != "")
  as_numbers <- function(imputed) if (is.numeric(imputed)) imputed else as.numeric(paste(imputed))
  events <- unique(fit$loggedEvents[c("dep", "out")])
  list(
    cells = do.call(cbind, lapply(fit$imp[incomplete], function(imputed) {
      do.call(rbind, lapply(imputed, as_numbers))
    })),
    means = fit$chainMean[incomplete, , , drop = FALSE],
    variances = fit$chainVar[incomplete, , , drop = FALSE],
    events = lapply(events, as.character)
  )
}
