"""VideoCanvasBench: the paper's protocol (section 4, appendices B.1 and C) for any model and workflow."""
