"""Formats that hold speech, and the text of a table cell. Each is read into turns."""
