"""Trees and alignments, as the types of the library's `phylo/`."""
