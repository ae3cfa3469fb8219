"""Run the work on each shard, in this process or on Dask. See docs/cluster.md."""
