"""Correct the results of `label`, `read` and `discover`, and keep the corrections in force."""
