"""Files on this machine: folder trees, loose files, standard input and the samples."""
