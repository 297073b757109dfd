"""Figures and reports, drawn from result records."""
