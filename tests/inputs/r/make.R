# Writes this folder. All names and values are invented.
suppressMessages({library(Biobase); library(SummarizedExperiment); library(tximport)})
y <- matrix(c(1:11, NA) + 0.5, 3, dimnames = list(c("g1", "g2", "007"), paste0("s", 1:4)))
samples <- data.frame(group = factor(c("a", "a", "b", "b")), age = 31:34, row.names = colnames(y))
genes <- data.frame(symbol = c("A", "B", "C"), row.names = rownames(y))
whole <- y - 0.5
storage.mode(whole) <- "integer"
saveRDS(y, "matrix.rds")
saveRDS(whole, "integers.rds", compress = "xz")
saveRDS(as.data.frame(y), "frame.rds", compress = FALSE)
saveRDS(ExpressionSet(y, AnnotatedDataFrame(samples), AnnotatedDataFrame(genes)), "eset.rds")
saveRDS(SummarizedExperiment(list(logs = y), rowData = genes, colData = samples), "se.rds")
ranges <- GRanges("1", IRanges(1:3 * 100, width = 10), symbol = genes$symbol)
names(ranges) <- rownames(y)
saveRDS(SummarizedExperiment(list(counts = whole, logs = y), ranges, colData = samples), "ranged.rds")
saveRDS(list(GSE1 = readRDS("eset.rds")), "geo.rds")
saveRDS(data.frame(entrez = c(7157, 672, 1956), y, row.names = NULL)[c(3, 1), ], "entrez.rds")
saveRDS(samples, "samples.rds")
saveRDS(t(y), "turned.rds")
saveRDS(list(1, "a"), "list.rds")

set.seed(1)
table <- data.frame(tx = sprintf("ENST%02d.1", 1:12), gene = paste0("G", c(1, 1, 1, 2, 2, 3, 4, 4, 5, 5, 6, 6)))
write.csv(table, "tx2gene.csv", row.names = FALSE, quote = FALSE)
lengths <- sample(300:5000, 12)
for (name in colnames(y)) {
  effective <- round(lengths - runif(12, 150, 250), 2)
  reads <- round(rexp(12, 0.002), 2) * (table$gene != "G6") * (name != "s2" | table$gene != "G5")
  tpm <- round(1e6 * proportions(reads / effective), 4)
  dir.create(file.path("salmon", name), recursive = TRUE)
  write.table(data.frame(Name = table$tx, Length = lengths, EffectiveLength = effective, TPM = tpm, NumReads = reads),
    file.path("salmon", name, "quant.sf"), sep = "\t", quote = FALSE, row.names = FALSE)
}
files <- setNames(file.path("salmon", colnames(y), "quant.sf"), colnames(y))
summed <- tximport(files, "salmon", tx2gene = table, countsFromAbundance = "lengthScaledTPM", dropInfReps = TRUE, importer = read.delim)
write.csv(summed$counts, "tximport.csv")
