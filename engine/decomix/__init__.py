"""Which cell types are in a bulk proteome or transcriptome, and which method to trust."""
