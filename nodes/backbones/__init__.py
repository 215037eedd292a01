"""One folder for each model family: its facts, and how conditions reach its network."""
