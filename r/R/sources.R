# R's containers of expression, as what the program reads.

is_path <- function(x) is.character(x) && length(x) == 1 && is.null(dim(x))

is_container <- function(x) inherits(x, c("ExpressionSet", "SummarizedExperiment", "Seurat"))

holds_cells <- function(x) inherits(x, c("SingleCellExperiment", "Seurat", "sparseMatrix"))

# Bioconductor packs repeated values, such as labels, into runs.
decoded <- function(column) if (inherits(column, c("Rle", "Factor"))) S4Vectors::decode(column) else column

# Of the matrices that `read` gives by name, the first that holds raw counts; else the first.
first_with_counts <- function(names, read) {
  has_counts <- function(name) {
    values <- read(name)
    if (!length(values)) return(FALSE)
    values <- as.matrix(values[, seq_len(min(ncol(values), 50)), drop = FALSE])
    all(values >= 0 & values == round(values), na.rm = TRUE)
  }
  c(Find(has_counts, names), names)[1]
}

# Any other word, as in `ambient_counts` or `spliced_counts`, may mean a part of the counts.
named_as_counts <- function(names) grep("^(x|counts?|umis?|raw|rna|originalexp|[^a-z])+$", names, TRUE, value = TRUE)

seurat_matrix <- function(assay, name) {
  if (!inherits(assay, "Assay5")) return(methods::slot(assay, name))
  # Looked up by name, since SeuratObject 4 lacks them.
  seurat <- asNamespace("SeuratObject")
  if (!length(seurat$Layers(assay, search = name))) return(NULL)
  seurat$LayerData(seurat$JoinLayers(assay, layers = name), layer = name)
}

# The `values`, and the annotations of their `genes` and `samples`. With `raw`, single cells give their raw counts.
unpack <- function(x, layer = NULL, raw = FALSE) {
  chosen <- function(names, usual) {
    if (is.null(layer)) {
      name <- if (usual %in% names) usual else if (length(names)) names[1] else 1
      if (length(names) > 1 && !inherits(x, "Seurat")) {
        text <- paste0("Guess: Read the matrix ", name, "; `layer` chooses another: ", toString(setdiff(names, name)), ".")
        tell(text, "layer-guessed", "guess")
      }
      return(name)
    }
    if (!layer %in% names) fail("unknown layer '", layer, "'; choose from: ", toString(names))
    layer
  }
  if (inherits(x, "ExpressionSet")) {
    name <- chosen(Biobase::assayDataElementNames(x), "exprs")
    values <- Biobase::assayDataElement(x, name)
    list(values = values, genes = Biobase::fData(x), samples = Biobase::pData(x))
  } else if (inherits(x, "SummarizedExperiment")) {
    names <- SummarizedExperiment::assayNames(x)
    read <- function(name) SummarizedExperiment::assay(x, name)
    usual <- "counts"
    if (raw && length(names) > 1 && (holds_cells(x) || holds_cells(read(1)))) {
      usual <- first_with_counts(unique(c(intersect(usual, names), named_as_counts(names), names[1])), read)
    }
    name <- chosen(names, usual)
    values <- read(name)
    list(values = values, genes = SummarizedExperiment::rowData(x), samples = SummarizedExperiment::colData(x))
  } else {
    # An integrated assay is often the active one, and has no counts.
    names <- SeuratObject::Assays(x)
    names <- unique(c(intersect("RNA", names), named_as_counts(names), SeuratObject::DefaultAssay(x)))
    name <- chosen(c("counts", "data"), "counts")
    of_assay <- function(assay) seurat_matrix(x[[assay]], name)
    assay <- if (raw && name == "counts" && length(names) > 1) first_with_counts(names, of_assay) else names[1]
    if (!assay %in% c("RNA", SeuratObject::DefaultAssay(x))) {
      tell(paste0("Guess: Read the assay ", assay, "."), "layer-guessed", "guess")
    }
    values <- of_assay(assay)
    if (!length(values)) fail("the Seurat object has no ", name, "; choose its other matrix with `layer`")
    genes <- x[[assay]][[]][match(rownames(values), rownames(x[[assay]])), , drop = FALSE]
    list(values = values, genes = genes, samples = x[[]][colnames(values), , drop = FALSE])
  }
}

# The column that the user named; else the row names, with any columns of symbols for the program to choose from.
gene_columns <- function(parts, gene_column) {
  described <- lapply(as.list(parts$genes), decoded)
  if (is.null(gene_column)) {
    return(c(list(id = rownames(parts$values)), described[grepl("symbol|gene.?name", names(described), TRUE)]))
  }
  if (!gene_column %in% names(described)) {
    fail("unknown gene_column '", gene_column, "'; choose from: ", toString(names(described)))
  }
  described[gene_column]
}

send_table <- function(x, folder) {
  if (is_path(x)) return(path.expand(x))
  if (is.data.frame(x)) return(send_data_frame(x, folder))
  if (length(dim(x)) == 2) return(send_matrix(x, folder))
  fail("expected a matrix, a data frame, an ExpressionSet, a SummarizedExperiment or a path, not ", class(x)[1])
}

# Annotations as columns of text or factors, after the names of their rows if they have any.
text_columns <- function(annotations, names = NULL) {
  if (is.null(names) && is.data.frame(annotations)) {
    names <- Filter(is.character, attr(annotations, "row.names"))
  } else if (is.null(names)) {
    names <- rownames(annotations)
  }
  columns <- lapply(Filter(is_plain, lapply(as.list(annotations), decoded)), function(column) {
    if (is.factor(column)) column else as.character(column)
  })
  if (!length(names)) return(columns)
  c(structure(list(names), names = if ("sample" %in% tolower(names(columns))) "row name" else "sample"), columns)
}

send_text <- function(columns, folder) send_data_frame(list2DF(columns), folder)

# `samples` names the rows of a sheet that came with a container.
send_sheet <- function(sheet, folder, samples = NULL) {
  if (is.null(sheet)) return(NULL)
  if (is_path(sheet)) return(path.expand(sheet))
  columns <- text_columns(sheet, samples)
  if (!is.null(samples)) names(columns) <- make.unique(c("sample", sub("^sample$", "sample", names(columns)[-1], TRUE)))
  send_text(columns, folder)
}

# One sheet, or several as a list or as a vector of paths.
send_sheets <- function(sheets, folder) {
  # A named list of vectors is the columns of one sheet.
  is_sheet <- function(x) is.data.frame(x) || (is_path(x) && utils::file_test("-f", x))
  listed <- is.list(sheets) && (is.null(names(sheets)) || any(vapply(sheets, is_sheet, NA)))
  several <- is.null(dim(sheets)) && (listed || (is.character(sheets) && length(sheets) > 1))
  if (several) unname(lapply(sheets, send_sheet, folder)) else send_sheet(sheets, folder)
}

# The options that hold sheets, perhaps by assay.
with_sheets_sent <- function(reading, folder) {
  for (name in intersect(c("sample_sheet", "gene_map"), names(reading))) {
    sheet <- reading[[name]]
    by_assay <- is.null(dim(sheet)) && length(names(sheet)) && all(names(sheet) %in% c("protein", "rna", "other"))
    reading[[name]] <- if (by_assay) lapply(sheet, send_sheets, folder) else send_sheets(sheet, folder)
  }
  reading
}

# Single cells as the arrays of a compressed matrix, which is never dense.
send_cells <- function(parts, genes, folder) {
  loadNamespace("Matrix")
  values <- Reduce(methods::as, c("CsparseMatrix", "generalMatrix", "dMatrix"), parts$values)
  if (!length(genes)) fail("the matrix has no row names; name its rows after their genes")
  if (!length(values@x)) fail("the matrix has only zeros")
  # These tell genes from antibodies and guides.
  described <- lapply(as.list(parts$genes), decoded)
  genes <- c(genes, Filter(is_plain, described[setdiff(grep("type", names(described), TRUE, value = TRUE), names(genes))]))
  files <- lapply(list(pointers = values@p, indices = values@i, values = values@x), send_numbers, folder)
  # Quality measures are no labels, and are slow as text.
  annotations <- Filter(function(column) !is.numeric(column) || length(unique(column)) <= 1000, as.list(parts$samples))
  c(files, list(
    genes = send_text(lapply(genes, as.character), folder),
    cells = send_text(text_columns(annotations, colnames(parts$values)), folder)
  ))
}
