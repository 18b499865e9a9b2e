# As timing.py does: the median of the warm runs in 1.5 s, unless the first took over 5 s.
seconds <- function(work, clock = function() as.numeric(Sys.time())) {
  once <- function() {
    began <- clock()
    suppressWarnings(work())
    clock() - began
  }
  first <- once()
  times <- if (first > 5) first
  while (sum(times) < 1.5) times <- c(times, once())
  median(times)
}
