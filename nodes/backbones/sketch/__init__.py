"""The sketch model, which comes with the pack."""
