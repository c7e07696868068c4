"""What a cell does unasked."""
