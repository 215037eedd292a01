"""From a request to the shots and windows that are sampled."""
