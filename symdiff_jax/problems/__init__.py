"""A table and the options as the search sees them."""
