test_that("a matrix gives a matrix of cell types by samples, with its names untouched", {
  needs()
  gappy <- replace(bulk, c(1, 305), NA)
  result <- fit(gappy)
  expect_equal(result$estimates, truth, tolerance = 1e-6)
  expect_equal(result$kind, "share")
  expect_equal(result$diagnostics$status, rep("ok", 24))
  expect_equal(names(as.data.frame(result)), c("cell_type", colnames(bulk)))
  expect_output(print(result), "nnls")
})

test_that("data frames and files give the same", {
  needs()
  file <- tempfile(fileext = ".rds")
  saveRDS(bulk, file)
  in_column <- data.frame(symbol = factor(rownames(bulk)), bulk, row.names = NULL, check.names = FALSE)
  for (x in list(as.data.frame(bulk), in_column[300:1, ], file)) expect_equal(fit(x)$estimates, truth, tolerance = 1e-6)
})

test_that("an ExpressionSet brings its symbols and annotations", {
  needs("Biobase")
  probes <- data.frame(name = rownames(bulk), length = 1:300, row.names = paste0("probe", 1:300))
  x <- Biobase::ExpressionSet(
    `rownames<-`(bulk, rownames(probes)), Biobase::AnnotatedDataFrame(samples), Biobase::AnnotatedDataFrame(probes)
  )
  result <- fit(x, gene_column = "name")
  expect_equal(result$estimates, truth, tolerance = 1e-6)
  expect_equal(result$annotations$group, samples$group)
})

test_that("a SummarizedExperiment gives the layer and the samples that are asked for", {
  needs("SummarizedExperiment")
  x <- SummarizedExperiment::SummarizedExperiment(list(first = bulk * 0, tpm = bulk), colData = samples)
  expect_equal(fit(x, layer = "tpm", keep = list(group = "cold"))$estimates, truth[, 13:24], tolerance = 1e-6)
  expect_error(fit(x, layer = "fpkm"), "choose from: first, tpm", class = "decomix_input_error")
})

test_that("two assays are fitted jointly, with the method's options", {
  needs()
  markers <- data.frame(cell_type = rep(types, each = 20), gene = rownames(bulk)[1:60])
  result <- quietly(deconvolve(
    list(protein = log2(bulk), rna = bulk), "bayesdebulk", markers,
    scale = c(protein = "log2", rna = "linear"), options = list(iterations = 300, burn_in = 100), seed = 7
  ))
  expect_equal(vapply(result$provenance$tables, `[[`, "", "scale"), c("log2", "linear"))
  expect_equal(c(result$provenance$seed, result$provenance$options$iterations), c(7, 300))
  expect_equal(dim(result$layers$lower), dim(result$estimates))
})

test_that("errors are conditions with the program's message", {
  needs()
  expect_error(deconvolve(bulk, "mcp_counter"), "did you mean 'mcpcounter'", class = "decomix_input_error")
  expect_error(fit(bulk, specis = "mouse"), "did you mean 'species'", class = "decomix_error")
  expect_error(fit(bulk[, c(3, 3)]), "repeated column names: 's3'", class = "decomix_input_error")
  expect_error(deconvolve(bulk, "bayesdebulk", chains = 2), "options = list\\(chains", class = "decomix_error")
  expect_error(fit(unname(bulk)), "no row names", class = "decomix_input_error")
})

test_that("warnings come before guesses, and routine notes only if verbose", {
  needs()
  told <- function(...) {
    said <- capture_messages(deconvolve(cbind(round(bulk * 100), empty = NA), "nnls", profiles, assay = "rna", ...))
    unique(sub("(?s):.*", "", said, perl = TRUE))
  }
  expect_equal(told(), c("Warning", "Guess"))
  expect_equal(told(verbose = TRUE), c("Warning", "Guess", "Note"))
})

test_that("ranks reach only the methods that take them", {
  needs()
  ranks <- apply(bulk, 2, rank)
  expect_equal(quietly(deconvolve(ranks, "ssgsea", profiles, scale = "rank"))$kind, "score")
  expect_error(deconvolve(ranks, "nnls", profiles, scale = "rank"), "holds ranks", class = "decomix_input_error")
})

test_that("several sample sheets are joined, whether or not their list has names", {
  needs()
  own <- data.frame(sample = colnames(bulk), patient = rep(c("a", "b"), 12))
  patients <- data.frame(patient = c("b", "a"), site = c("lung", "skin"))
  paths <- list(samples = tempfile(fileext = ".csv"), patients = tempfile(fileext = ".csv"))
  Map(write.csv, list(own, patients), paths, row.names = FALSE)
  for (sheets in list(list(own, patients), list(samples = own, patients = patients), paths)) {
    expect_equal(as.character(fit(bulk, sample_sheet = sheets)$annotations$site), rep(c("skin", "lung"), 12))
  }
})
