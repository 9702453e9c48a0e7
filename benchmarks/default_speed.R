# Fits a causal forest for default_speed.py: Rscript default_speed.R DATA.csv THREADS
suppressMessages(library(grf))
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1])
x <- as.matrix(data[startsWith(names(data), "x")])

seconds <- system.time({
  forest <- causal_forest(x, data$outcome, data$treatment, num.threads = as.integer(arguments[2]), seed = 0)
  effect <- average_treatment_effect(forest, target.sample = "treated")
})[["elapsed"]]
cat(seconds, effect[["estimate"]], effect[["std.err"]])
