"""Find symbols on a sheet without segmenting it: scan coarsely, fit each pose, then compare ink."""
