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
y <- read("y")
lambdas <- read("lambdas")
folds <- read("folds") + 1
logistic <- any(grepl('"loss": "logistic"', readLines(file.path(folder, "job.json"), warn = FALSE)))
family <- if (logistic) "binomial" else "gaussian"
invisible(gc())
reply(format(packageVersion("glmnet")))

requests <- file("stdin", "r")
while (length(readLines(requests, 1))) {
  seconds <- system.time(
    tuned <- cv.glmnet(x, y, family = family, lambda = lambdas, foldid = folds, standardize = FALSE)
  )
  reply(seconds[["elapsed"]])
}

grid <- read("grid")
path <- tuned$glmnet.fit
answer <- list(
  chosen = grid[tuned$index["min", 1]],
  values = grid[seq_along(path$lambda)],
  coef = as.matrix(path$beta),
  intercept = path$a0,
  penalize_intercept = 0
)
folder <- file.path(folder, name)
dir.create(folder)
for (array in names(answer)) writeBin(as.double(answer[[array]]), stored(array))
