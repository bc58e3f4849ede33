"""What outlives a master, and the only code that changes it.

A leader and its successors apply the same records in the same order, so `apply` depends on nothing but the
record. It does not check it either: `namespace` does that first.
"""

from kubereduce.dfs.logic import changes as c
from kubereduce.dfs.logic import tree
from kubereduce.dfs.logic.chunktable import ChunkTable
from kubereduce.dfs.logic.tree import EXTENT, HEADER, File, Folder, Node
from kubereduce.dfs.messages import ChunkId, pack_ids, unpack_ids
from kubereduce.dfs.paths import SCRATCH, Names, parse

COUNTER_BITS = 32
PREFIX_BITS = 28  # an int of 60 bits takes 32 bytes, and a longer one 48
REQUEST_MEMORY_SECONDS = 900.0
SCRATCH_PATH = parse(SCRATCH)


def blank_image(cluster: str, now: float) -> c.Image:
    root = Folder(now)
    tree.attach(root, SCRATCH_PATH, Folder(now), now)
    return c.Image(cluster, root)


class State:
    def __init__(self, image: c.Image) -> None:
        self.image = image
        self.root = image.root
        self.chunks = ChunkTable()
        self.chunks.refer(tree.chunks_in(image.root))
        self.chunks.refer(unpack_ids(image.pinned + image.pinned_earlier))
        self.trash_size = 0
        for item in image.trash.values():
            self.chunks.refer(tree.chunks_in(item.node))
            self.trash_size += tree.size_of(item.node)

    def visible_root(self) -> Folder:
        """The root without the scratch folder, for reading."""
        root = self.root
        view = Folder(root.modified, dict(root.children), root.files, root.folders, root.size)
        tree.detach(view, SCRATCH_PATH, root.modified)
        return view

    def has_done(self, request_id: bytes) -> bool:
        return request_id in self.image.requests or request_id in self.image.older_requests

    def was_allocated(self, chunk: ChunkId) -> bool:
        prefix, counter = divmod(chunk, 1 << COUNTER_BITS)
        return counter < self.image.ranges.get(prefix, 0)

    def is_garbage(self, chunk: ChunkId) -> bool:
        """Once true it stays true: only a leased chunk can be committed, and no id is leased twice."""
        return chunk not in self.chunks.live and chunk not in self.image.leases and self.was_allocated(chunk)

    def apply(self, record: c.Record) -> None:
        for change in record.changes:
            self._apply(change, record.time)
        image = self.image
        if record.time - image.requests_since > REQUEST_MEMORY_SECONDS:
            image.older_requests, image.requests, image.requests_since = image.requests, set(), record.time
        if record.request_id:
            image.requests.add(record.request_id)

    def _apply(self, change: c.Change, now: float) -> None:
        image, root = self.image, self.root
        match change:
            case c.PutFile():
                self._commit(change.extents)
                tree.attach(root, change.path, HEADER.pack(self._new_id(), now) + change.extents, now)
            case c.Lease():
                prefix, counter = divmod(change.first, 1 << COUNTER_BITS)
                image.ranges[prefix] = counter + change.count
                image.leases.update(range(change.first, change.first + change.count))
            case c.Extend():
                file = self._file(change.path)
                grown = self._commit(change.extents)
                head = HEADER.pack(tree.header(file)[0], now)
                tree.rewrite(root, change.path, head + file[HEADER.size :] + change.extents, grown)
            case c.Splice():
                self._splice(change)
            case c.MakeFolder():
                tree.attach(root, change.path, Folder(now), now)
            case c.Move():
                tree.attach(root, change.target, tree.detach(root, change.source, now), now)
            case c.Clone():
                source = tree.require(root, change.source)
                self.chunks.refer(tree.chunks_in(source))
                tree.attach(root, change.target, self._clone(source, now), now)
            case c.Delete(to_trash=True):
                node = tree.detach(root, change.path, now)
                image.trash[self._new_id()] = c.TrashItem(change.path, now, node)
                self.trash_size += tree.size_of(node)
            case c.Delete():
                self.chunks.release(tree.chunks_in(tree.detach(root, change.path, now)))
            case c.Untrash():
                self._untrash(change, now)
            case c.Purge():
                for item in change.items:
                    node = image.trash.pop(item).node
                    self.chunks.release(tree.chunks_in(node))
                    self.trash_size -= tree.size_of(node)
            case c.EndLeases():
                image.leases.difference_update(change.chunks)
            case c.StartTerm():
                image.term = change.term
            case c.SetServer():
                image.servers[change.server.id] = change.server
            case c.ForgetServer():
                del image.servers[change.id]
            case c.SetTopology():
                image.racks, image.draining = change.racks, change.draining
            case c.Pin():
                self._pin(change.hold, now)
            case c.UnpinEarlier():
                self.chunks.release(unpack_ids(image.pinned_earlier))
                image.pinned_earlier = b""
            case c.Restore():
                self._restore(change.backup, now)

    def _new_id(self) -> int:
        self.image.next_id += 1
        return self.image.next_id - 1

    def _file(self, path: Names) -> File:
        file = tree.require(self.root, path)
        assert not isinstance(file, Folder)
        return file

    def _commit(self, extents: bytes) -> int:
        sizes = dict(EXTENT.iter_unpack(extents))
        self.image.leases.difference_update(sizes)
        self.chunks.refer(sizes)
        return sum(sizes.values())

    def _clone(self, node: Node, now: float) -> Node:
        if isinstance(node, Folder):
            children = {name: self._clone(child, now) for name, child in node.children.items()}
            return Folder(now, children, node.files, node.folders, node.size)
        return HEADER.pack(self._new_id(), now) + node[HEADER.size :]

    def _splice(self, change: c.Splice) -> None:
        file = self._file(change.path)
        start = HEADER.size + change.start * EXTENT.size
        end = start + change.count * EXTENT.size
        self._commit(change.extent)
        self.chunks.release(chunk for chunk, _ in EXTENT.iter_unpack(file[start:end]))
        tree.rewrite(self.root, change.path, file[:start] + change.extent + file[end:], 0)

    def _untrash(self, change: c.Untrash, now: float) -> None:
        node = self.image.trash[change.item].node
        if change.within:
            assert isinstance(node, Folder)
            node = tree.detach(node, change.within, now)
        else:
            del self.image.trash[change.item]
        self.trash_size -= tree.size_of(node)
        tree.attach(self.root, change.target, node, now)

    def _pin(self, hold: bool, now: float) -> None:
        image = self.image
        before = image.pinned + image.pinned_earlier
        latest = set(tree.chunks_in(self.visible_root())) if hold else set()
        earlier = [chunk for chunk in unpack_ids(before) if hold and chunk not in latest]
        self.chunks.refer([*latest, *earlier])
        self.chunks.release(unpack_ids(before))
        image.pinned, image.pinned_earlier, image.pinned_at = pack_ids(latest), pack_ids(earlier), now

    def _restore(self, backup: c.Backup, now: float) -> None:
        image = self.image
        image.cluster = backup.cluster
        image.next_id = max(image.next_id, backup.next_id)
        image.servers |= {id: server for id, server in backup.servers.items() if id not in image.servers}
        for prefix, count in backup.ranges.items():
            image.ranges[prefix] = max(count, image.ranges.get(prefix, 0))
        self.chunks.refer(tree.chunks_in(backup.root))
        for name, node in backup.root.children.items():
            if name in self.root.children:  # a folder with no files in it
                tree.detach(self.root, (name,), now)
            tree.attach(self.root, (name,), node, now)
