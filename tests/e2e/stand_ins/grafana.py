"""Answers every request with what Grafana would find in this pod, by following its provisioning files."""

import json
import os
import tempfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.request import urlopen

import yaml


def provisioned(folder, key):
    files = Path("/etc/grafana/provisioning", folder).glob("*.yaml")
    return [entry for file in files for entry in yaml.safe_load(file.read_text())[key]]


def findings():
    (source,) = provisioned("datasources", "datasources")
    (provider,) = provisioned("dashboards", "providers")
    dashboards = Path(provider["options"]["path"]).glob("*.json")
    tempfile.TemporaryFile(dir="/var/lib/grafana").close()
    return {
        "password": os.environ["GF_SECURITY_ADMIN_PASSWORD"],
        "source": urlopen(f"{source['url']}/api/v1/query?query=1", timeout=30).status,
        "dashboards": [json.loads(file.read_text()) for file in sorted(dashboards)],
        "home": json.loads(Path(os.environ["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]).read_text())["uid"],
    }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.dumps(findings()).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    HTTPServer(("", 3000), Handler).serve_forever()
