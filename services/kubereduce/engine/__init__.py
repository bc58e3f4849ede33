"""One task: collect, partition, sort, spill, merge, reduce. No network."""
