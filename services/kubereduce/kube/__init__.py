"""The Kubernetes API, and using a cluster through it with the rights of a user."""
