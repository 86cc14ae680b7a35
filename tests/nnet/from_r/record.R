# Records R's answers for the tests, which then need no R. In this folder: Rscript record.R
library(nnet)
table <- read.csv("table.csv", check.names = FALSE)
table$dose <- factor(table$dose, c("low", "mid", "high"))
table$sick <- factor(table$sick, c("yes", "no"))

numbers <- function(x) sprintf("[%s]", paste(sprintf("%.15g", x), collapse = ","))
quoted <- function(x) encodeString(x, quote = '"')
object <- function(entries, gap = "") {
  sprintf("{%s}", paste0(quoted(names(entries)), ":", entries, collapse = paste0(",", gap)))
}

# A model matrix is recorded as its names, and each column's sum under uneven row weights.
formulas <- c(
  "y ~ x * Sepal.Length * `body mass`", "y ~ g * h * dose", "y ~ g:h", "y ~ x:g + h", "y ~ g + g:h + x:h",
  "y ~ h:x + g:x", "y ~ dose / x", "y ~ (g + h) / x", "y ~ (x + g + h + dose)^2 - g:h", "y ~ (g + x + h)^3",
  "y ~ -1 + x + g + h", "y ~ 0 + g * h", "y ~ g * x - 1", "y ~ g:h:x + g:dose", "y ~ x^2 + I(x^2) + I(-x^2 / 2^-1)",
  "y ~ log(x) * factor(cyl) + sqrt(abs(Sepal.Length)) + log(`body mass`, base = 2)",
  "y ~ scale(log(x)) + poly(Sepal.Length, 3) * h", "y ~ flag * x + flag:big", "y ~ x:flag",
  "y ~ I(x > 1 & !p <= 0.5) + I(g == 'b'):x + ifelse(h != 'u', x, -1) + pmin(x, 2, 3 * p) + round(x)",
  "y ~ . - gappy - big + x:g", "y ~ x * (g + h) - x"
)
matrices <- sapply(formulas, function(text) {
  matrix <- model.matrix(as.formula(text), replace(table, "gappy", 0))
  matrix <- matrix[, colnames(matrix) != "(Intercept)", drop = FALSE]
  names <- sprintf("[%s]", paste(quoted(colnames(matrix)), collapse = ","))
  object(c(names = names, sums = numbers(sin(seq_len(nrow(table))) %*% matrix)))
})
writeLines(object(matrices, "\n"), "matrices.json")

record <- function(formula, spread = 1, by_weight = FALSE, ...) {
  call <- match.call()
  call[[1]] <- quote(nnet)
  call[c("spread", "by_weight")[c("spread", "by_weight") %in% names(call)]] <- NULL
  call[c("data", "maxit", "trace")] <- list(quote(table), 0, FALSE)
  count <- length(eval(call)$wts)
  call$Wts <- spread * sin(seq_len(count)^2)
  if (by_weight) call$decay <- seq_len(count) / 100
  call$Hess <- TRUE
  fit <- eval(call)
  probe <- cos(seq_len(count))
  object(c(value = numbers(fit$value), fitted = numbers(t(fit$fitted.values)), n = numbers(fit$n),
           count = numbers(count), hessian = numbers(fit$Hessian %*% probe)))
}
writeLines(object(c(
  logistic = record(p ~ x + g, size = 2, decay = 0.1),
  linear = record(y ~ x * h, size = 3, linout = TRUE, skip = TRUE, by_weight = TRUE),
  entropy = record(p ~ x, size = 2, entropy = TRUE, weights = w, decay = 0.01),
  two_classes = record(factor(h) ~ x + p, size = 2),
  two_declared = record(sick ~ x + p, size = 2, skip = TRUE, by_weight = TRUE),
  softmax = record(factor(g) ~ x + dose, size = 2, weights = w, decay = 0.1),
  softmax_declared = record(dose ~ x + g, size = 2, skip = TRUE, by_weight = TRUE),
  indicators = record(class.ind(dose) ~ x, size = 2, decay = 0.1),
  two_indicators = record(class.ind(sick) ~ x, size = 1),
  counts = record(cbind(n1, n2, n3) ~ x, size = 2, softmax = TRUE, weights = w),
  several = record(cbind(y, x) ~ p, size = 2, linout = TRUE),
  no_hidden = record(factor(cyl) ~ x + p, size = 0, skip = TRUE, decay = 0.2),
  blanks = record(log(y) ~ scale(x) + gappy, size = 1, linout = TRUE, subset = c(20:1, 5)),
  saturated = record(p ~ big + x, size = 3, spread = 14),
  saturated_entropy = record(p ~ big + x, size = 3, spread = 14, entropy = TRUE),
  saturated_classes = record(sick ~ big + x, size = 2, skip = TRUE, spread = 0.1),
  saturated_softmax = record(dose ~ big + x, size = 1, skip = TRUE, spread = 3, weights = w, decay = 0.1)
), "\n"), "networks.json")
