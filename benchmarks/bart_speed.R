# Fits dbarts for bart_speed.py: Rscript bart_speed.R TRAIN.csv TEST.csv DRAWS.txt WARM_UP KEPT SEED
arguments <- commandArgs(trailingOnly = TRUE)
train <- as.matrix(read.csv(arguments[1], header = FALSE))
test <- as.matrix(read.csv(arguments[2], header = FALSE))
y <- train[, 1]
colnames(test) <- colnames(train)[-1]

# keeptrainfits is off, and the test rows are few, so that the time is the sampler's.
seconds <- system.time(
  fit <- dbarts::bart(
    train[, -1], y, test,
    ntree = 200, nskip = as.integer(arguments[4]), ndpost = as.integer(arguments[5]),
    seed = as.integer(arguments[6]), keeptrainfits = FALSE, verbose = FALSE, nchain = 1, nthread = 1
  )
)[["user.self"]]

draws <- if (all(y %in% 0:1)) pnorm(fit$yhat.test) else fit$yhat.test
write.table(draws, arguments[3], row.names = FALSE, col.names = FALSE)
cat(seconds)
