"""Exact and approximate top-k search within one shard."""
