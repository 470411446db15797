"""Plain tables: gene names and one column a sample, or the other way round."""

from dataclasses import replace

from decomix.data.matrix import read_matrix
from decomix.data.readers import reader
from decomix.data.readers.long import from_long
from decomix.inference.columns import best_family
from decomix.inference.gene_names import genes_in_columns, genes_in_header, rows_by_header
from decomix.model.notes import guess, info
from decomix.model.options import TableOptions
from decomix.model.table import Table, counted
from decomix.sheets.sheet import Sheet

# What counting tools append to the genes.
_TALLY = r"^(__[a-z_]+|N_(unmapped|multimapping|noFeature|ambiguous))$"


@reader("plain", recognises=lambda sheet: False, families=True, may_hold_peptides=True, any_columns=True)
def read_plain(sheet: Sheet, options: TableOptions) -> Table:
    across = options.samples_in == "rows" or (options.samples_in is None and genes_in_header(sheet))
    # A map is looked up by the ids in the first column, whatever other names there are.
    names = options.gene_column or (sheet.header[0] if options.gene_map is not None and sheet.header[0] else None)
    matrix = read_matrix(sheet, names, of_genes=not across, keep_numbered=options.format is not None)
    guessed = options.samples_in is None and genes_in_columns(matrix.corner, matrix.columns, matrix.rows)
    if options.samples_in == "rows" or guessed:
        matrix = matrix.transposed()
        sheet.annotation_rows = ()
        table = Table(sheet.source, matrix.rows, tuple(matrix.columns), matrix.values, notes=matrix.notes)
        if guessed:
            note = "Took the rows for samples, since the header names genes; `samples_in` overrides that."
            table = table.noting(guess("samples-in-rows", note))
        return without_tallies(table)
    table = Table(sheet.source, matrix.rows, tuple(matrix.columns), matrix.values, notes=matrix.notes)
    table = table.answering(rows=rows_by_header(sheet, matrix.corner, matrix.rows, matrix.others))
    if (long := from_long(table, sheet, matrix, options.quantity)) is not None:
        return without_tallies(long)
    family = best_family(table, sheet, options.quantity)
    if len(family.samples) < len(table.samples):
        sheet.numbers_read = [sheet.numbers_read[column] for column in family.samples]
        table = replace(table.take_samples(list(family.samples)), samples=tuple(family.samples.values()))
    return without_tallies(replace(table, assay="protein" if family.of_proteins else None).noting(*family.notes))


def without_tallies(table: Table) -> Table:
    if len(tallies := table.names.matching(_TALLY, b"__", b"n_")):
        note = info("rows-dropped", f"Dropped {counted(len(tallies), 'row')} of unassigned reads.")
        return table.drop_genes(tallies).noting(note)
    return table
