"""Private helpers that any package may use: threads, tensors, compiling, devices and files."""
