# Fits SuperLearner for ensemble_speed.py: Rscript ensemble_speed.R DATA.csv SCORES.txt
suppressMessages(library(SuperLearner))
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1], header = FALSE)
set.seed(0)

# The stock wrappers, made no slower than their defaults: those grow 1,000 and 10,000 trees.
forest <- function(...) SL.randomForest(..., ntree = 500)
bagging <- function(...) SL.ipredbagg(..., nbagg = 25)
svm <- function(...) SL.svm(..., type.class = "C-classification")
boosting <- function(Y, X, newX, ...) {
  fit <- gbm::gbm.fit(X, Y, n.trees = 300, interaction.depth = 3, shrinkage = 0.05, verbose = FALSE)
  list(pred = predict(fit, newX, n.trees = 300, type = "response"), fit = list())
}
naive_bayes <- function(Y, X, newX, ...) {
  list(pred = predict(e1071::naiveBayes(X, factor(Y)), newX, type = "raw")[, 2], fit = list())
}

learners <- c("SL.glm", "forest", "boosting", "bagging", "SL.knn", "svm", "SL.nnet", "naive_bayes")
time <- system.time(capture.output(
  fit <- SuperLearner(
    data[, 1], data[, -1],
    family = binomial(), SL.library = learners, cvControl = list(V = 5, stratifyCV = TRUE)
  )
))
stopifnot(!any(fit$errorsInCVLibrary))

write(fit$Z %*% fit$coef, arguments[2], ncolumns = 1)
cat(time[["user.self"]] + time[["sys.self"]])
