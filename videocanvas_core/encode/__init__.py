"""What a model is given: its family, and the tokens and streams of one window."""
