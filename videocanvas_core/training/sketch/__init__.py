"""The sketch model: its synthetic world, and the fast training-time twins of its two networks."""
