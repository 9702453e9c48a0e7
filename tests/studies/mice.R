# Writes mice.json from the CSV of `draw(random_gaps, 0)`: Rscript mice.R random_gaps.csv
library(mice)
rows <- read.csv(commandArgs(TRUE)[1])
arms <- lapply(split(rows, rows$t), function(arm) mice(arm[names(arm) != "t"], m = 200, method = "norm", seed = 1, printFlag = FALSE))
fits <- lapply(1:200, function(i) {
  lm(y ~ t + hs_gpa + sat + age + pell, rbind(cbind(complete(arms[["0"]], i), t = 0), cbind(complete(arms[["1"]], i), t = 1)))
})
pooled <- summary(pool(as.mira(fits)))[2, ]
rules <- pool.scalar(c(0.21, 0.18, 0.25, 0.2), c(0.0011, 0.0012, 0.001, 0.0013), n = 101, k = 1)
jsonlite::write_json(
  list(mice = format(packageVersion("mice")), estimate = pooled$estimate, std_error = pooled$std.error,
       rules = list(estimate = rules$qbar, variance = rules$t, degrees_of_freedom = rules$df)),
  "mice.json", auto_unbox = TRUE, digits = 10
)
