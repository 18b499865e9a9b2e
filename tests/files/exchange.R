# Reads the imputations in the working directory, and writes R's own beside them.
save_pooled <- function(fits, name) {
  write.csv(summary(mice::pool(fits)), paste0(name, "_pooled.csv"))
}

ours <- list(
  csv = read.csv("ours.csv", stringsAsFactors = TRUE),
  sav = haven::read_sav("ours.sav"),
  dta = haven::read_dta("ours.dta")
)
for (format in names(ours)) {
  long <- as.data.frame(ours[[format]])
  if (format != "csv") {
    names(long)[1:2] <- c(".imp", ".id")
    long$drink <- factor(long$drink, c("no", "yes"))
  }
  imp <- mice::as.mids(long)
  save_pooled(with(imp, lm(y ~ drink + x)), paste0("ours_", format))
  write.csv(imp$nmis, paste0("ours_", format, "_gaps.csv"))
}

imp <- mice::mice(mice::nhanes2, m = 3, maxit = 2, seed = 1, printFlag = FALSE)
save_pooled(with(imp, lm(chl ~ hyp + bmi)), "mice")
write.csv(mice::complete(imp, "long", include = TRUE), "mice.csv")
write.csv(mice::complete(imp, "long"), "mice_completed.csv", row.names = FALSE)
saveRDS(mice::complete(imp, "long", include = TRUE), "mice.rds")
saveRDS(mice::complete(imp, "all"), "mice_list.rds")
saveRDS(mice::complete(imp, "all", include = TRUE), "mice_list0.rds")
saveRDS(imp, "mids.rds")

set.seed(1)
data(africa, package = "Amelia")
out <- Amelia::amelia(africa, m = 3, ts = "year", cs = "country", p2s = 0)
save_pooled(lapply(out$imputations, \(d) lm(gdp_pc ~ trade + civlib, d)), "amelia")
Amelia::write.amelia(out, file.stem = "amelia")
Amelia::write.amelia(out, file.stem = "amelia_stacked", separate = FALSE)
saveRDS(out, "amelia.rds")
saveRDS(data.frame(x = c(NA, 1.5, NA, 2.5, NA)), "gaps.rds")
saveRDS(cbind(x = c(NA, 1.5, NA, 2.5, NA)), "gaps_matrix.rds")

types <- data.frame(
  level = ordered(c("high", NA, "low"), c("low", "high")),
  group = factor(c("b", "a", NA), c("b", "a")),
  count = c(1L, NA, 3L),
  flag = c(TRUE, NA, FALSE),
  region = c("NA", NA, "\u00e9"),
  day = as.Date(c("2020-01-31", NA, "1960-02-01")),
  coded = haven::labelled_spss(c(1, 9, 2), c(yes = 1, no = 2), na_values = 9),
  row.names = c("ann", "bob", "cy")
)
grid <- cbind(a = 1:2, b = 3:4)
saveRDS(types, "types.rds")
save(types, grid, file = "two.rda")

labels <- c(good = 4, poor = 1, fair = 2)
spss <- haven::labelled_spss(c(4, 9, 1), c(labels, refused = 9), na_values = 9)
stata <- haven::labelled(c(4, haven::tagged_na("a"), 1), c(labels, refused = haven::tagged_na("a")))
tagged <- data.frame(
  spss,
  stata,
  ranged = haven::labelled_spss(c(4L, 98L, 1L), c(labels, refused = 98), na_range = c(97, 99)),
  sex = haven::labelled(c("m", NA, "f"), c(woman = "f", man = "m")),
  age = haven::labelled(c(30, 99, 41), c(unknown = 99)),
  plain = haven::labelled(c(1.5, NA, 3))
)
saveRDS(tagged, "labelled.rds")
saveRDS(list(tagged, tagged), "labelled_list.rds")
haven::write_sav(data.frame(health = spss), "labelled.sav")
haven::write_dta(data.frame(health = stata), "labelled.dta")
suppressWarnings(haven::write_sas(data.frame(health = c(4, NA, 1)), "survey.sas7bdat"))
