# Simulates the study, and writes it with what limma and edgeR make of it.
# Run `Rscript make.R` in this folder. It needs limma, edgeR and statmod.
suppressMessages({
  library(limma)
  library(edgeR)
})
set.seed(1)

save <- function(table, name) {
  table <- as.data.frame(table)
  table[] <- lapply(table, function(x) if (is.double(x)) sprintf("%.17g", x) else x)
  write.table(table, paste0(name, ".tsv"), sep = "\t", quote = FALSE, col.names = NA)
}

n <- 100
samples <- data.frame(
  group = rep(c("a", "b", "c"), 4),
  age = sample(30:70, 12),
  donor = rep(paste0("d", 1:6), each = 2),
  weight = sample(2:8, 12, replace = TRUE) / 4,
  row.names = sprintf("s%02d", 1:12)
)
design <- model.matrix(~ group + age, samples)
ids <- list(sprintf("g%03d", 1:n), rownames(samples))
noise <- function(columns) matrix(rnorm(n * columns), n)
changed <- function(share) rnorm(n, sd = 2) * (runif(n) < share)
effects <- cbind(changed(0.2), changed(0.2)) %*% t(design[, 2:3])

# The spread falls with the level, for the trend, and has outliers, for the robust prior.
level <- runif(n, 5, 13)
spread <- 2.5 / level * sqrt(8 / rchisq(n, 8)) * rep(c(8, 1), c(3, n - 3))
errors <- noise(12) + 0.7 * noise(6)[, rep(1:6, each = 2)]
# Sixty-fourths are short, and exact in binary.
logs <- structure(round(64 * (level + effects + spread * errors)) / 64, dimnames = ids)
weights <- matrix(sample(1:8, n * 12, replace = TRUE) / 4, n, dimnames = ids)
means <- 2^(level - 2 + effects) * rep(runif(12, 0.5, 2), each = n)
counts <- matrix(rnbinom(n * 12, mu = means, size = 12), n, dimnames = ids)
for (name in c("samples", "logs", "weights", "counts")) save(get(name), name)

tests <- function(fit, coef = "groupb") {
  data.frame(estimate = fit$coefficients[, coef], t = fit$t[, coef], p_value = fit$p.value[, coef])
}
moderated <- function(fit, ...) {
  fit <- eBayes(fit, ...)
  cbind(tests(fit), s2_post = fit$s2.post)
}

fit <- lmFit(logs, design)
top <- topTable(eBayes(fit), "groupb", number = Inf, sort.by = "none", confint = TRUE)
save(top, "plain")
save(moderated(fit, trend = TRUE), "trend")
save(moderated(fit, robust = TRUE), "robust")
save(tests(eBayes(contrasts.fit(fit, c(0, -1, 1, 0))), 1), "contrast")
top <- topTable(eBayes(fit), 2:3, number = Inf, sort.by = "none")
save(top[c("F", "P.Value")], "f")
save(tests(treat(fit, lfc = 0.5)), "treat")
save(moderated(lmFit(logs, design, weights = samples$weight)), "sample_weights")
save(moderated(lmFit(logs, design, weights = weights)), "value_weights")

within <- duplicateCorrelation(logs, design, block = samples$donor)$consensus.correlation
save(moderated(lmFit(logs, design, block = samples$donor, correlation = within)), "block")

normalised <- calcNormFactors(DGEList(counts))
save(normalised$samples["norm.factors"], "tmm")
logged <- voom(normalised, design)
save(cbind(moderated(lmFit(logged, design)), weight_sum = rowSums(logged$weights)), "voom")

save(data.frame(value = c(correlation = within, df_prior = eBayes(fit)$df.prior)), "constants")
packages <- c("base", "limma", "edgeR", "statmod")
versions <- sapply(packages, function(name) format(packageVersion(name)))
writeLines(paste(sub("base", "R", packages), versions), "versions.txt")
