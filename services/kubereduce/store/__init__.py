"""Where the master keeps its state: SQLite on a laptop, etcd on Kubernetes."""
