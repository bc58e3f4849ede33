"""Files in a cluster that must stay readable, whatever is done to it."""

import json
import secrets
import threading
from contextlib import contextmanager

from kubereduce.dfs.filesystem import DFSFileSystem
from tests.e2e.operator_jobs import put_books


class Files:
    def __init__(self, site, folder):
        self.site, self.path = site, f"/operator/kept-{secrets.token_hex(3)}"
        put_books(site, folder, self.path, words_each=50_000)
        self.content = b"".join(book.read_bytes() for book in sorted((folder / "books").iterdir()))

    def check(self):
        assert self.site.kubereduce("fs", "cat", f"{self.path}/*", text=False).stdout == self.content

    def holders(self):
        """The servers of each chunk of one file."""
        stat = json.loads(self.site.kubereduce("fs", "stat", "--json", f"{self.path}/a.txt").stdout)
        return [{copy["server"] for copy in chunk["replicas"]} for chunk in stat["chunks"]]

    @contextmanager
    def read_throughout(self):
        stop, results = threading.Event(), []

        def read():
            files = DFSFileSystem(namespace=self.site.namespace, skip_instance_cache=True)
            while not stop.wait(1):
                try:
                    results.append(b"".join(files.cat(f"{self.path}/*").values()) == self.content)
                except Exception as error:
                    results.append(error)

        reader = threading.Thread(target=read)
        reader.start()
        try:
            yield
        finally:
            stop.set()
            reader.join()
        assert set(results) == {True}
