\name{decomix-package}
\alias{decomix-package}
\alias{decomix}
\docType{package}
\title{Cell Types in Bulk Proteomes and Transcriptomes}
\description{\code{\link{deconvolve}}, \code{\link{deconvolute}},
  \code{\link{build_signature}}, \code{\link{analyze}} and \code{\link{run}} hand
  their work to the \command{decomix} program, so they give the same results as its command line and Python functions.}
\section{The program}{It is looked for on the \env{PATH}, unless \code{options(decomix.program = )} gives its path. To
  install it, give \command{pip install} its wheel file, with Python 3.11 or later. A clone of decomix also needs Rust.}
\section{Conditions}{Every error has the class \code{decomix_error}, and one of \code{decomix_input_error} for bad input,
  \code{decomix_not_found} for a missing program, and \code{decomix_program_error} for one that broke down. What was
  understood and assumed arrives as messages. An interrupt stops the program.}
