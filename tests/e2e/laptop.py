"""A user's machine: it has the chart's user Role, and its only route is one that leads to the API server."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

from kubernetes import client, config

# Runs in a network namespace of its own, and hands a listening socket out of it.
_HOLDER = """
import socket, subprocess
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
listener, parent = socket.create_server(("127.0.0.1", 6443)), socket.socket(fileno=0)
socket.send_fds(parent, [b"."], [listener.fileno()])
parent.recv(1)
"""


class Laptop:
    def __init__(self, site, folder):
        self.site = site
        self.folder = folder
        self.online = True
        self.bytes_a_second = None  # for each connection, each way
        self._sockets = []
        self._stack = ExitStack()

    def __enter__(self):
        settings = client.Configuration()
        config.load_kube_config(client_configuration=settings)
        self._server = urlsplit(settings.host)
        self._write_kubeconfig(settings.ssl_ca_cert)
        ours, theirs = socket.socketpair()
        with theirs:
            command = ["unshare", "--net", sys.executable, "-c", _HOLDER]
            self._holder = self._stack.enter_context(subprocess.Popen(command, stdin=theirs))
        self._stack.enter_context(ours)
        self._listener = socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self.disconnect()
        self._stack.close()

    def start(self, *command):
        home = {"KUBECONFIG": str(self.folder / ".kubeconfig"), "HOME": str(self.folder)}
        process = subprocess.Popen(
            ["nsenter", f"--net=/proc/{self._holder.pid}/ns/net", *map(str, command)],
            cwd=self.folder,
            env=home | {"PATH": os.environ["PATH"]},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self._stack.callback(process.kill)
        return process

    def run(self, *command, status=0):
        process = self.start(*command)
        stdout, stderr = process.communicate()
        assert process.returncode == status, stderr
        return subprocess.CompletedProcess(command, status, stdout, stderr)

    def kubereduce(self, *arguments, status=0):
        return self.run(sys.executable, "-m", "kubereduce", *arguments, status=status)

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def disconnect(self):
        """Until `online` is set again."""
        self.online = False
        while self._sockets:
            with suppress(OSError):
                self._sockets.pop().shutdown(socket.SHUT_RDWR)

    def _write_kubeconfig(self, ca):
        request = self.site.request("POST", f"serviceaccounts/{user_account(self.site)}/token", {"spec": {}})
        cluster = {
            "server": "https://127.0.0.1:6443",
            "certificate-authority": ca,
            "tls-server-name": "kubernetes.default.svc",
        }
        context = {"cluster": "it", "user": "me", "namespace": self.site.namespace}
        kubeconfig = {
            "current-context": "work",
            "contexts": [{"name": "work", "context": context}],
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "me", "user": {"token": request["status"]["token"]}}],
        }
        self.write({".kubeconfig": json.dumps(kubeconfig)})

    def _accept(self):
        with suppress(OSError), self._listener:
            while True:
                near, _ = self._listener.accept()
                if not self.online:
                    near.close()
                    continue
                far = socket.create_connection((self._server.hostname, self._server.port or 443))
                self._sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    ends[1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
                if self.bytes_a_second:
                    time.sleep(len(data) / self.bytes_a_second)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


def user_account(site):
    """A service account that has the chart's Role for users, and nothing else."""
    if not site.get("serviceaccounts/analyst"):
        site.request("POST", "serviceaccounts", {"metadata": {"name": "analyst"}})
        subject = f"--serviceaccount={site.namespace}:analyst"
        site.kubectl("create", "rolebinding", "analyst", "--role=kubereduce-user", subject)
    return "analyst"
