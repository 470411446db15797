\name{analyze}
\alias{analyze}
\title{From a Table to Findings}
\description{Estimates the cell types, compares them between groups, finds clusters, tests survival, and tests the genes
  before and after adjusting for composition.}
\usage{
analyze(x, method = NULL, signature = NULL, ..., by = NULL, paired_by = NULL,
        adjust = NULL, survival = NULL, correlate = NULL, baseline = NULL,
        categorical = NULL, clusters = NULL, normalize = NULL, output = NULL,
        figures = NULL, options = list(), seed = NULL, threads = NULL,
        verbose = FALSE, continuous = NULL, event_value = NULL, patient = NULL,
        ignore = NULL, design = NULL, test = NULL, estimates = NULL)
}
\arguments{
  \item{x, method, signature, ..., options, seed, threads, verbose}{As for \code{\link{deconvolve}}. The annotations are those
    of \code{x}, or of \code{sample_sheet}. \code{x} may also be a result of \code{deconvolve}, which is not fitted again.
    It has no genes, so these are then not tested.}
  \item{by}{Annotations whose groups are compared, each in turn.}
  \item{design, test}{A formula such as \code{~ group * day + batch}, and the term to test, such as \code{"group:day"}.}
  \item{patient}{The annotation with the unit of replication; by default one such as \code{patient}.}
  \item{ignore}{Annotations of patients, batches, plexes or tissues that the tests are not to allow for.}
  \item{estimates}{Fractions from elsewhere, as a file or a matrix of cell types by samples. No method is then run.}
  \item{paired_by}{The annotation of the patients, where only differences within them are to count.}
  \item{adjust}{Annotations that every test allows for.}
  \item{survival}{The annotations with the time and the event; for dates, with the start, the end and the event.
    A list gives several outcomes.}
  \item{event_value}{The values that mark an event, where the annotation leaves that open.}
  \item{correlate}{Measurements, such as purity, or genes, to correlate with the cell types.}
  \item{baseline}{The group to compare with; by default a factor's first level, or else one with a name such as
    \code{normal}.}
  \item{categorical}{Annotations whose numbers name groups. A factor always does.}
  \item{continuous}{Annotations whose numbers are measurements.}
  \item{clusters}{Make this many clusters; by default as many as are stable.}
  \item{normalize}{\code{FALSE} leaves the samples uncentred when genes are analysed.}
  \item{output}{A folder for the page, the tables and the figures. By default nothing is written.}
  \item{figures}{Any of \code{"svg"}, \code{"pdf"} and \code{"png"}, to write each figure in.}
}
\value{
A list of class \code{decomix_analysis}.
  \item{findings}{What each analysis found, in sentences.}
  \item{tables}{Data frames, such as \code{groups}, \code{clusters}, \code{survival} and \code{differential}.}
  \item{estimates}{As from \code{deconvolve}.}
  \item{figure_data}{What \code{\link[=plot.decomix_analysis]{plot}} draws from.}
  \item{report}{The path of the page, if \code{output} was given.}
}
\examples{
\dontrun{
found <- analyze(cohort, by = "response", survival = c("months", "died"), output = "analysis")
found$tables$groups
browseURL(found$report)
}
}
