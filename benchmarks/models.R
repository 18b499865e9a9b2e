# R's side of models.py: Rscript models.R MODEL FORMULA SURVEY LONG_FILE. Prints processor time.
# The designs are built before the clock starts.

suppressMessages(library(survey))
arguments <- commandArgs(trailingOnly = TRUE)
model <- arguments[1]
formula <- as.formula(arguments[2])
family <- switch(model, gamma = Gamma("log"), log_binomial = quasibinomial("log"), quasipoisson())
long <- read.csv(arguments[4], stringsAsFactors = TRUE)
samples <- split(long, long$.imp)

fit <- switch(model,
  cox = function(d) coxph(formula, d),
  negative_binomial = function(d) MASS::glm.nb(formula, d),
  multinomial = function(d) nnet::multinom(formula, d, Hess = TRUE, trace = FALSE),
  mixed = function(d) suppressMessages(lme4::lmer(formula, d)),
  function(d) glm(formula, family, d)
)
# R has no mixed model for one final weight, so there the rival stays lmer, with no design.
if (arguments[3] == "True" && model != "mixed") {
  samples <- lapply(samples, function(data) {
    svydesign(~SDMVPSU, strata = ~SDMVSTRA, weights = ~WTMEC2YR, nest = TRUE, data = data)
  })
  fit <- function(d) if (model == "cox") svycoxph(formula, d) else svyglm(formula, d, family = family)
}
estimates <- function(each) c(t(if (model == "mixed") lme4::fixef(each) else coef(each)))

source(file.path(dirname(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))), "timing.R"))
cat(seconds(function() {
  fits <- suppressWarnings(lapply(samples, fit))
  mitools::MIcombine(lapply(fits, estimates), lapply(fits, function(each) as.matrix(vcov(each))))
}, function() sum(proc.time()[1:2])))
