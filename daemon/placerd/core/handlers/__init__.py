"""What each event does to a cell."""
