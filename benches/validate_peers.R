# Runs one peer on one study, for validate_peers.py: Rscript validate_peers.R METHOD INPUT OUTPUT
# The input is columns of doubles. The output is the CPU seconds, then a p-value for each variant.

arguments <- commandArgs(trailingOnly = TRUE)
columns <- c("p", "given", "z", "given_z", "chrom", "pruned", "level", "overlap")
numbers <- readBin(arguments[2], "double", file.size(arguments[2]) / 8)
study <- as.data.frame(matrix(numbers, ncol = length(columns), dimnames = list(NULL, columns)))

weighted <- function(covariate, ...) {
  # IHW's five folds, made of whole chromosomes so that they are independent.
  folds <- as.integer(study$chrom %% 5 + 1)
  fit <- ihw(study$p, covariate, alpha = study$level[1], folds = folds, ...)
  pmin(weighted_pvalues(fit), 1)
}

functional <- function() {
  given <- study$given
  surrogate <- NULL
  if (study$overlap[1] != 0) {
    given <- surrogate <- decorrelate_informative(study$z, study$given_z, study$p, given)$p2
  }
  pruned <- study$pruned == 1
  model <- pi0_model(cbind(given), indep_snps = pruned, verbose = FALSE)
  pi0 <- fpi0est(study$p, model, indep_snps = pruned, verbose = FALSE)
  sffdr(study$p, fpi0 = pi0$fpi0, surrogate = surrogate, verbose = FALSE)$fpvalues
}

edges <- c(0, 1e-8, 1e-6, 1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5, 1)
peers <- list(
  "IHW" = function() weighted(study$given),
  "IHW, log bins" = function() weighted(droplevels(cut(study$given, edges)), lambdas = Inf),
  "sffdr" = functional
)
suppressMessages(library(sub(",.*", "", arguments[1]), character.only = TRUE))
time <- system.time(values <- peers[[arguments[1]]]())
writeBin(c(time[["user.self"]] + time[["sys.self"]], values), arguments[3])
