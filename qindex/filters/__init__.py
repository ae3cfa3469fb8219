"""Choose stored calls by their theme or metadata."""
