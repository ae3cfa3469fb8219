"""Neighbours → themes and confidence."""
