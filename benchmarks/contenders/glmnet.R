# cv.glmnet on one job. The files are those of job.py, and the dialogue is that of worker.py.
suppressPackageStartupMessages(library(glmnet))

arguments <- commandArgs(trailingOnly = TRUE)
name <- arguments[1]
folder <- arguments[2]
stored <- function(array) file.path(folder, paste0(array, ".f64"))
read <- function(array) readBin(stored(array), "double", file.size(stored(array)) / 8)
reply <- function(text) cat("@", text, "\n", sep = "")

shape <- read("shape")
x <- if (file.exists(stored("X"))) {
  matrix(read("X"), shape[1], shape[2], byrow = TRUE)
} else {
  sparseMatrix(j = read("indices"), p = read("indptr"), x = read("data"), dims = shape, index1 = FALSE)
}
settings <- readLines(file.path(folder, "job.json"), warn = FALSE)
loss <- sub('.*"loss": "([a-z_]+)".*', "\\1", settings)
family <- switch(loss, squared = "gaussian", logistic = "binomial", loss)
y <- read("y")
if (family == "cox") y <- survival::Surv(y[c(TRUE, FALSE)], y[c(FALSE, TRUE)])
options <- list(
  family = family,
  alpha = read("l1_ratio"),
  lambda = if (file.exists(stored("lambdas"))) read("lambdas"),
  foldid = read("folds") + 1,
  standardize = grepl('"standardize": true', settings)
)
if (family == "cox") options$cox.ties <- "breslow"
tune <- function(...) cv.glmnet(x, y, ...)
# R loads code on first use, which is no part of the job.
invisible(cv.glmnet(matrix(sin(1:90), 30), cos(1:30), nlambda = 5, nfolds = 3))
invisible(gc())
reply(format(packageVersion("glmnet")))

requests <- file("stdin", "r")
while (length(readLines(requests, 1))) {
  seconds <- system.time(tuned <- do.call(tune, options))
  invisible(gc())
  reply(seconds[["user.self"]] + seconds[["sys.self"]])
}

# Without a grid, the values are glmnet's own λ. It ends a path early once the fit stops changing.
path <- tuned$glmnet.fit
grid <- if (is.null(options$lambda)) path$lambda else read("grid")
by_class <- if (is.list(path$beta)) path$beta else list(path$beta)
answer <- list(
  chosen = grid[tuned$index["min", 1]],
  values = grid[seq_along(path$lambda)],
  coef = do.call(rbind, lapply(by_class, as.matrix)),
  intercept = if (family == "cox") 0 * path$lambda else path$a0,
  penalize_intercept = 0,
  max_gap = NaN
)
folder <- file.path(folder, name)
dir.create(folder)
for (array in names(answer)) writeBin(as.double(answer[[array]]), stored(array))
