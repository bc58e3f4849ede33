"""Using a cluster through the Kubernetes API, with the rights of a user."""
