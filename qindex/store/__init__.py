"""Shards and commits, in memory and in HDF5 files. See docs/file-format.md."""
