"""The steps that turn calls into shards, and shards into a commit."""
