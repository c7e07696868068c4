"""What a cell publishes and answers: plain dicts, from whose types the schemas are made."""
