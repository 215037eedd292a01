"""What `videocanvas share` sends: only what the render uses, and nothing about where it was recorded."""
