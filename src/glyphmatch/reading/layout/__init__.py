"""Layout analysis: where a page's lines, table cells and form fields are."""
