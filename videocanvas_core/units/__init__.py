"""Sizes, ranges, poses and time grids."""
