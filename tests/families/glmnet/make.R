# Makes the data and glmnet's results in this folder. Run it here: Rscript make.R (glmnet 5.0).
library(glmnet)
glmnet.control(fdev = 0, devmax = 1, thresh = 1e-14, epsnr = 1e-13, mxitnr = 200)

set.seed(1)
n <- 120
x <- round(sweep(matrix(rnorm(n * 8), n) + 0.4 * rnorm(n), 2, c(1, 3, 0.5, 1, 1, 2, 1, 1), "*"), 2)
colnames(x) <- paste0("x", 1:8)
signal <- drop(x[, 1:3] %*% c(0.7, -0.15, 0.6))
d <- data.frame(
  fold = sample(rep(1:4, c(24, 28, 32, 36))),
  weight = sample(1:3, n, replace = TRUE),
  offset = round(rnorm(n, sd = 0.3), 2),
  trials = sample(1:9, n, replace = TRUE),
  number = round(signal + rnorm(n), 2),
  amount = signif(rgamma(n, 3, scale = exp(signal)), 3)
)
d$count <- rpois(n, exp(signal + d$offset))
d$claim <- d$count * d$amount
d$successes <- rbinom(n, d$trials, plogis(signal + d$offset))
write.csv(cbind(x, d), "data.csv", row.names = FALSE, quote = FALSE)

lambda <- 0.5 / 2^(0:7)

tweedie <- function(p) {
  family <- quasipoisson()
  family$variance <- function(mu) mu^p
  family$dev.resids <- function(y, mu, wt) {
    2 * wt * (y^(2 - p) / (1 - p) / (2 - p) - y * mu^(1 - p) / (1 - p) + mu^(2 - p) / (2 - p))
  }
  family
}

rows <- function(case, cvm, coefs, gamma = 1) {
  data.frame(case, gamma, lambda, cvm = signif(cvm, 8), signif(t(as.matrix(coefs)), 7))
}

tuned <- function(case, y, ...) {
  cv <- cv.glmnet(x, y, weights = d$weight, offset = d$offset, lambda = lambda, foldid = d$fold, ...)
  rows(case, cv$cvm, coef(cv$glmnet.fit))
}

relaxed <- function(case, y, family) {
  arguments <- list(x, y, family = family, lambda = lambda, foldid = d$fold, relax = TRUE)
  cv <- do.call(cv.glmnet, arguments)
  blend <- function(gamma, stats) rows(case, stats$cvm, coef(cv$glmnet.fit, gamma = gamma), gamma)
  do.call(rbind, Map(blend, cv$relaxed$gamma, cv$relaxed$statlist))
}

# The factors come from each fold's own rows. glmnet rescales them to a mean of 1, so undo that.
adaptive <- function(kept) {
  pilot <- 0.01 * mean(d$count[kept])
  ridge <- glmnet(x[kept, ], d$count[kept], "poisson", alpha = 0, lambda = pilot)
  scales <- apply(x[kept, ], 2, function(column) sqrt(mean((column - mean(column))^2)))
  factors <- 1 / abs(ridge$beta[, 1] * scales)
  glmnet(
    x[kept, ], d$count[kept], "poisson", penalty.factor = factors, lambda = lambda * mean(factors)
  )
}
held_out <- sapply(1:4, function(k) {
  mu <- predict(adaptive(d$fold != k), x[d$fold == k, ], type = "response")
  apply(mu, 2, function(m) sum(poisson()$dev.resids(d$count[d$fold == k], m, 1)))
})

results <- rbind(
  tuned("poisson", d$count, family = "poisson"),
  tuned(
    "poisson_shaped", d$count, family = "poisson", alpha = 0.5, standardize = FALSE,
    lower.limits = -0.1, upper.limits = 0.6, penalty.factor = c(0, 2, 1, 1, 1, 0.5, 1.5, 1)
  ),
  tuned("gamma", d$amount, family = Gamma("log"), alpha = 0.3),
  tuned("tweedie", d$claim, family = tweedie(1.4)),
  tuned("binomial", cbind(d$trials - d$successes, d$successes), family = "binomial"),
  relaxed("relaxed_gaussian", d$number, "gaussian"),
  relaxed("relaxed_poisson", d$count, "poisson"),
  rows("adaptive", rowSums(held_out) / n, coef(adaptive(1:n)))
)
names(results)[5] <- "intercept"
write.csv(results, "results.csv", row.names = FALSE, quote = FALSE)
