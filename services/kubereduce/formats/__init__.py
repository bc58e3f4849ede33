"""Files in and out: listing, splits, readers, writers, and publishing the output."""
