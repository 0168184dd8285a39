# Makes the CSV files beside it, from this folder: Rscript make.R. They are from survival 3.8.12.
library(survival)
set.seed(2)
n <- 120
rows <- data.frame(x1 = round(rnorm(n), 2), x2 = rbinom(n, 1, 0.4), x3 = round(rnorm(n, 50, 9)))
rows$stop <- ceiling(8 * rexp(n, exp(0.8 * rows$x1 - 0.5 * rows$x2)))
rows$start <- floor(runif(n) * rows$stop) * rbinom(n, 1, 0.6)
rows$event <- rbinom(n, 1, 0.7)
rows$stratum <- sample(3, n, TRUE)
rows$weight <- round(runif(n, 0.3, 3), 1)
rows$group <- sample(40, n, TRUE)
write.csv(rows, "data.csv", row.names = FALSE)

errors <- function(ties, late, stratified, weighted) {
  y <- if (late) Surv(rows$start, rows$stop, rows$event) else Surv(rows$stop, rows$event)
  w <- if (weighted) rows$weight else rep(1, n)
  s <- if (stratified) rows$stratum else rep(1, n)
  fit <- coxph(
    y ~ x1 + x2 + x3 + strata(s), rows, weights = w, ties = ties, cluster = group,
    control = coxph.control(eps = 1e-11)
  )
  by_row <- residuals(fit, "dfbeta", weighted = TRUE)
  data.frame(
    ties, late, stratified, weighted, coef = coef(fit), se = sqrt(diag(fit$naive.var)),
    robust = sqrt(colSums(by_row^2)), clustered = sqrt(diag(fit$var))
  )
}
both <- c(FALSE, TRUE)
settings <- expand.grid(
  ties = c("efron", "breslow"), late = both, stratified = both, weighted = both,
  stringsAsFactors = FALSE
)
write.csv(do.call(rbind, do.call(Map, c(errors, settings))), "errors.csv", row.names = FALSE)

times <- c(2, 5, 12)
fit <- coxph(Surv(stop, event) ~ x1 + x2 + x3, rows, ties = "breslow")
curves <- data.frame(
  time = times,
  kaplan_meier = summary(survfit(Surv(stop, event) ~ 1, rows), times = times)$surv,
  brier = brier(fit, times)$brier
)
write.csv(curves, "curves.csv", row.names = FALSE)
