"""Carries out a plan: encode, sample, decode."""
