# The peers of matching_speed.py: Rscript matching_speed.R DATA.bin COLUMNS matching|weighting
# Prints seconds, the estimate, its standard error and the largest SMD after adjustment (nan where there is none).
suppressPackageStartupMessages({ library(MatchIt); library(sandwich) })
arguments <- commandArgs(trailingOnly = TRUE)
values <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)
data <- as.data.frame(matrix(values, ncol = as.integer(arguments[2]) + 2))
names(data)[1:2] <- c("treated", "outcome")
rm(values)
model <- reformulate(names(data)[-(1:2)], "treated")

matching <- function() {
  matched <- matchit(model, data, link = "linear.logit", caliper = 0.2, m.order = "largest")
  balance <- summary(matched, pair.dist = FALSE, improvement = FALSE)$sum.matched
  mean_of <- function(arm) weighted.mean(data$outcome, matched$weights * (data$treated == arm))
  c(mean_of(1) - mean_of(0), NA, max(abs(balance[-1, "Std. Mean Diff."])))
}

# The difference in weighted means; its influence function allows for the fit of the score.
weighting <- function() {
  fit <- glm(model, binomial, data)
  score <- fitted(fit)
  treated <- data$treated
  weights <- treated / score + (1 - treated) / (1 - score)
  totals <- c(sum(weights * (1 - treated)), sum(weights * treated))
  means <- c(sum(weights * (1 - treated) * data$outcome), sum(weights * treated * data$outcome)) / totals
  influence <- (2 * treated - 1) * weights * (data$outcome - means[treated + 1]) / totals[treated + 1]
  scores <- estfun(fit)
  influence <- influence - scores %*% (bread(fit) %*% crossprod(scores, influence)) / nrow(data)
  c(diff(means), sqrt(sum(influence^2)), NA)
}

seconds <- system.time(figures <- get(arguments[3])())[["elapsed"]]
cat(sub("NA", "nan", sprintf("%.12g", c(seconds, figures))))
