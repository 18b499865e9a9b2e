# Maximally selected statistics in base R. `events` and `sizes` are running totals over levels.

maxsel_statistic <- function(events, size, all_events, total, pearson) {
  size <- rep_len(as.numeric(size), length(events))
  observed <- cbind(events, size - events, all_events - events, total - size - all_events + events)
  outcomes <- c(all_events, total - all_events) / total
  expected <- cbind(outer(size, outcomes), outer(total - size, outcomes))
  if (pearson) return(rowSums((observed - expected)^2 / expected))
  # Each cell's deviance. The gaps add up to zero, and taking them off cancels their rounding.
  gap <- observed - expected
  pmax(0, 2 * rowSums(ifelse(observed > 0, observed * log1p(gap / expected), 0) - gap))
}

maxsel_statistics <- function(events, sizes, pearson) {
  last <- length(sizes)
  maxsel_statistic(events[-last], sizes[-last], events[last], sizes[last], pearson)
}

maxsel_log_sum <- function(logs) {
  top <- max(logs, -Inf)
  if (top == -Inf) top else top + log(sum(exp(logs - top)))
}

# Carries forward the log chance of each count that no cut has rejected. NULL past `most_terms`.
maxsel_log_p_value <- function(sizes, events, pearson, level, most_terms) {
  total <- sizes[length(sizes)]
  cuts <- utils::head(sizes, -1)
  blocks <- diff(c(0, cuts))
  bands <- lapply(cuts, function(size) {
    possible <- max(0, size + events - total):min(size, events)
    possible[maxsel_statistic(possible, size, events, total, pearson) < level]
  })
  widths <- as.numeric(lengths(bands))
  if (any(widths == 0)) return(0)
  if (sum(widths * c(1, utils::head(widths, -1))) > most_terms) return(NULL)

  counts <- 0
  log_alive <- 0
  log_p <- -Inf
  for (cut in seq_along(cuts)) {
    block <- blocks[cut]
    band <- bands[[cut]]
    left <- events - counts
    others <- total - cuts[cut] + block - left
    below <- stats::phyper(min(band) - 1 - counts, left, others, block, log.p = TRUE)
    above <- stats::phyper(max(band) - counts, left, others, block, lower.tail = FALSE, log.p = TRUE)
    log_p <- maxsel_log_sum(c(log_p, log_alive + below, log_alive + above))
    if (cut == length(cuts)) return(log_p)
    log_alive <- vapply(band, function(count) {
      maxsel_log_sum(log_alive + stats::dhyper(count - counts, left, others, block, log = TRUE))
    }, 0)
    counts <- band
  }
}
