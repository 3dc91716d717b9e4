"""Forms: named fields on a template, to which each scan is aligned."""
