# The coefficients that cv.glmnet chooses on each training set of scaling_c.py.
suppressPackageStartupMessages(library(glmnet))

arguments <- commandArgs(trailingOnly = TRUE)
read <- function(name) as.matrix(read.table(file.path(arguments[1], name), colClasses = "numeric"))
data <- read("data")
set.seed(0)
chosen <- apply(read("trains"), 1, function(rows) {
  tuned <- cv.glmnet(data[rows, -1], data[rows, 1], family = arguments[2], alpha = as.numeric(arguments[3]))
  as.vector(coef(tuned, s = "lambda.min"))
})
write(chosen, file.path(arguments[1], "coef"), nrow(chosen))
