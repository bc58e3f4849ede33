"""Hadoop Streaming: steps whose mapper, combiner and reducer are commands that read and write lines."""
