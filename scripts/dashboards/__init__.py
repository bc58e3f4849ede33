"""The Grafana dashboards, written with Grafana's own SDK so that they follow its schema."""
