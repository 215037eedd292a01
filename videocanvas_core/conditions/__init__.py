"""From composed frames to the tokens that a model reads."""
