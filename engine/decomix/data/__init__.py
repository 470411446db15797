"""Expression tables: reading them, naming their genes, downloading published ones."""
