"""Files as the truth: what they describe, how the cell differs, and what to send."""
