"""What a search returns: fitted formulas, their exports and their files."""
