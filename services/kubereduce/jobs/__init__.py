"""What a job is, and loading one: Python, Hadoop Streaming, mrjob."""
