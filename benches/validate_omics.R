# The usual route in R for each folder named: writes case against control to r.tsv there.
suppressMessages({library(limma); library(edgeR)})
with_sva <- grepl("with sva", commandArgs(TRUE)[1])
route <- sub(" with sva", "", commandArgs(TRUE)[1])
write_hits <- function(table, adjusted, folder) {
  table <- data.frame(id = rownames(table), estimate = table$logFC, adj_p_value = adjusted)
  write.table(table, file.path(folder, "r.tsv"), sep = "\t", quote = FALSE, row.names = FALSE)
}
for (folder in commandArgs(TRUE)[-1]) {
  samples <- read.delim(file.path(folder, "r_samples.tsv"))
  y <- readBin(file.path(folder, "r_values"), "double", 1e8)
  y <- matrix(y, ncol = nrow(samples), byrow = TRUE)
  rownames(y) <- paste0("f", seq_len(nrow(y)) - 1)
  samples$group <- relevel(factor(samples$group), "control")
  design <- model.matrix(if (is.null(samples$lane)) ~ group else ~ group + factor(lane), samples)
  if (route == "edgeR") {
    y <- DGEList(y)
    y <- calcNormFactors(y[filterByExpr(y, design), , keep.lib.sizes = FALSE])
    table <- topTags(glmQLFTest(glmQLFit(estimateDisp(y, design), design), "groupcase"), n = Inf)$table
    write_hits(table, table$FDR, folder)
    next
  }
  y <- switch(route,
    log = y,
    beta = qlogis(pmin(pmax(y, 0.001), 0.999)) / log(2),
    `per million` = log2(y + 1),
    intensities = normalizeMedianValues(replace(y, y == 0, NA)) |> log2(),
    counts = {
      y <- DGEList(y)
      voom(calcNormFactors(y[filterByExpr(y, design), , keep.lib.sizes = FALSE]), design)
    }
  )
  if (with_sva) {
    invisible(capture.output(found <- sva::sva(if (is.list(y)) y$E else y, design)))
    if (found$n.sv > 0) design <- cbind(design, found$sv)
  }
  table <- topTable(eBayes(suppressWarnings(lmFit(y, design))), "groupcase", n = Inf)
  write_hits(table, table$adj.P.Val, folder)
}
