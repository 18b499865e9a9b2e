# Usage: Rscript model_matrices.R FOLDER. Reads the cases there, and writes R's answer to each.
library(splines)
invisible(Sys.setlocale("LC_COLLATE", "C"))
options(warn = -1, contrasts = c("contr.treatment", "contr.treatment"))
setwd(commandArgs(TRUE)[1])

typed <- function(file) {
  data <- read.csv(file, colClasses = c(a = "numeric", b = "numeric", k = "numeric"))
  data$f <- factor(data$f, c("m", "c", "t"))
  data$o <- ordered(data$o, c("low", "mid", "high"))
  data
}
data <- typed("data.csv")
new <- typed("new.csv")

exact <- function(x) if (is.double(x)) sprintf("%.17g", x) else as.character(x)
described <- function(x) list(rows = rownames(x), names = colnames(x), values = exact(c(x)))

value <- function(text) {
  x <- eval(str2lang(text), data)
  kind <- if (is.factor(x)) "factor" else mode(x)
  list(kind = kind, levels = as.character(levels(x)), values = ifelse(is.na(x), NA, exact(c(x))))
}

# As in predict, a new row with a gap only in a subtracted variable has its place in the matrix.
omit_gaps_in_used <- function(frame) {
  terms <- attr(frame, "terms")
  in_terms <- if (length(attr(terms, "factors"))) which(rowSums(attr(terms, "factors")) > 0)
  used <- c(attr(terms, "response"), attr(terms, "offset"), in_terms)
  if (any(used > 0)) frame[complete.cases(frame[used]), , drop = FALSE] else frame
}

matrices <- function(text) {
  frame <- model.frame(as.formula(text), data, drop.unused.levels = TRUE)
  # R refuses a factor with one level, but gives a logical with one value an aliased column.
  stopifnot(!vapply(frame, function(x) is.logical(x) && length(unique(na.omit(x))) < 2, TRUE))
  terms <- terms(frame)
  x <- model.matrix(terms, frame)
  again <- function() {
    rows <- model.frame(delete.response(terms), new, na.action = omit_gaps_in_used, xlev = .getXlevels(terms, frame))
    described(model.matrix(delete.response(terms), rows, attr(x, "contrasts")))
  }
  list(
    fitted = described(x), new = tryCatch(again(), error = function(e) NA),
    offset = exact(as.numeric(model.offset(frame)))
  )
}

answer <- function(text) {
  tryCatch(if (grepl("~", text)) matrices(text) else value(text), error = function(e) NA)
}

json <- function(x) {
  if (is.list(x)) {
    return(paste0("{", toString(paste0('"', names(x), '": ', vapply(x, json, ""))), "}"))
  }
  paste0("[", toString(ifelse(is.na(x), "null", encodeString(as.character(x), quote = '"'))), "]")
}
writeLines(vapply(readLines("cases.txt"), function(text) json(answer(text)), ""), "answers.jsonl")
