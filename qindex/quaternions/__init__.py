"""Represent calls as per-term segment counts (quaternions), and define their distance."""
