"""The file system: its pure logic, its client, and what they say to each other."""
