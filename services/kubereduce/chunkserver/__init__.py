"""The server that keeps chunks on one disk, and does with them what clients and the master ask."""
