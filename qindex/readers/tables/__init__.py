"""Formats with a row for each call or each turn. Each is read into batches of columns."""
