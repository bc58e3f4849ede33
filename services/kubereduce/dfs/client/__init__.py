"""The client: it asks the master about files, and moves their bytes to and from the chunkservers."""
