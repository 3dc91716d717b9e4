"""Named datasets, users' labelled files, and splits."""
