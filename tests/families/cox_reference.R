# Makes cox_reference.json, from this folder: Rscript cox_reference.R
suppressPackageStartupMessages({
  library(glmnet)
  library(survival)
})
options(warn = 2)
set.seed(1)
n <- 90
x <- matrix(round(rnorm(n * 4) * rep(c(1, 2, 0.5, 1), each = n), 1), n)
stop <- ceiling(8 * rexp(n, exp(x %*% c(0.8, -0.3, 0, 0))))
data <- list(
  x = x, stop = stop, start = floor(runif(n) * stop) * rbinom(n, 1, 0.6),
  event = rbinom(n, 1, 0.7), stratum = sample(3, n, TRUE),
  weight = round(runif(n, 0.3, 3), 1), offset = round(rnorm(n, sd = 0.3), 1),
  fold = rep_len(1:3, n), times = c(0.5, 1, 4, 9.5, 1000)
)
control <- coxph.control(eps = 1e-10, iter.max = 100)

one_case <- function(ties, late, stratified, weighted) {
  y <- if (late) Surv(data$start, stop, data$event) else Surv(stop, data$event)
  w <- if (weighted) data$weight else rep(1, n)
  o <- data$offset * weighted
  s <- if (stratified) data$stratum else rep(1, n)
  rows <- data.frame(x, o, s)
  formula <- y ~ X1 + X2 + X3 + X4 + offset(o)
  if (stratified) formula <- update(formula, ~ . + strata(s))
  plain <- coxph(formula, rows, weights = w, ties = ties, control = control, robust = FALSE)
  # With weights, late entry and Efron's rule together, ridge() warns that it does not converge.
  shrunk <- if (late && weighted && ties == "efron") glmnet(
    x, if (stratified) stratifySurv(y, s) else y, "cox", w, o, alpha = 0, lambda = 0.2,
    standardize = FALSE, cox.ties = ties, control = list(thresh = 1e-15)
  ) else coxph(
    y ~ ridge(x, theta = 0.2 * sum(w), scale = FALSE) + offset(o) + strata(s),
    weights = w, ties = ties, control = control, robust = FALSE
  )
  survival <- sapply(1:3, function(i) {
    summary(survfit(plain, rows[i, ], se.fit = FALSE), times = data$times, extend = TRUE)$surv
  })
  # The first column alone, so that predictions tie too.
  index <- concordance(y ~ x[, 1] + strata(s), weights = w, reverse = TRUE)$concordance

  target <- if (stratified) stratifySurv(y, s) else y
  options <- list(
    x = x, y = target, family = "cox", alpha = 0.7, weights = w, offset = o, cox.ties = ties,
    control = list(thresh = 1e-15)
  )
  top <- do.call(glmnet, c(options, nlambda = 3))$lambda[1]
  lambda <- top * c(0.7, 0.3, 0.1, 0.01)
  cv <- do.call(cv.glmnet, c(options, list(lambda = lambda, foldid = data$fold)))
  deviance <- unname(cv$cvm)
  if (ties == "efron") {  # cv.glmnet scores these fits by Breslow's rule.
    deviance <- rowSums(sapply(1:3, function(k) {
      kept <- data$fold != k
      rows <- list(x = x[kept, ], y = target[kept, ], weights = w[kept], offset = o[kept])
      fit <- do.call(glmnet, modifyList(options, c(rows, list(lambda = lambda))))
      at <- function(used) coxnet.deviance(
        x = x[used, ], y = target[used, ], offset = o[used], weights = w[used], beta = fit$beta,
        std.weights = FALSE, cox.ties = ties
      )
      at(w > 0) - at(kept)
    })) / sum(w)
  }
  list(
    ties = ties, late = late, stratified = stratified, weighted = weighted,
    plain = unname(coef(plain)), ridge = as.numeric(coef(shrunk)), survival = t(survival),
    concordance = index, top = top, lambda = lambda, path = t(as.matrix(cv$glmnet.fit$beta)),
    explained = cv$glmnet.fit$dev.ratio, deviance = deviance
  )
}

both <- c(FALSE, TRUE)
settings <- expand.grid(
  ties = c("efron", "breslow"), late = both, stratified = both, weighted = both,
  stringsAsFactors = FALSE
)
made <- list(
  glmnet = format(packageVersion("glmnet")), survival = format(packageVersion("survival")),
  data = data, cases = unname(do.call(Map, c(one_case, settings)))
)
writeLines(jsonlite::toJSON(made, auto_unbox = TRUE, digits = I(9)), "cox_reference.json")
