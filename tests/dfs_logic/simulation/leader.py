"""A master round the real Core: it commits in groups, answers once they are durable, and can be deposed."""

from kubereduce.dfs import errors
from kubereduce.dfs.logic import tree
from kubereduce.dfs.logic.core import Core
from tests.dfs_logic.simulation.model import FOLDER, Refusal

TICK_SECONDS = 0.5
COMMIT_SECONDS = 0.1
REFUSALS = (
    errors.NotFound,
    errors.AlreadyExists,
    errors.NotAFolder,
    errors.IsAFolder,
    errors.FolderNotEmpty,
    errors.InvalidRequest,
)


class Leader:
    def __init__(self, cluster):
        self.cluster, self.network = cluster, cluster.network
        self.core = Core(sorted(cluster.store.items()), cluster.settings, 1, cluster.random, self.network.now)
        self.world = self.core.world
        self.model = cluster.model  # like the core, it runs ahead of the store
        self.alive = True
        self._writes, self._replies = {}, []
        self._compare()
        self._gather()
        self.network.spawn(self._tick())

    def crash(self):
        if self.alive and self._writes and self.cluster.random.random() < 0.5:
            self._replies.clear()
            self._commit()  # durable, and never acknowledged
        self.alive = False

    def heartbeat(self, beat, reply):
        self.serve(lambda: self.core.heartbeat(beat), reply)

    def change(self, request, reply):
        self.serve(lambda: self._change(request), reply)

    def serve(self, answer, reply):
        if not self.alive:
            return
        self.world.now = self.network.now
        try:
            result = answer()
        except errors.DFSError as error:
            result = error
        self._gather()
        if self._writes:
            self._replies.append((reply, result))
        else:
            reply(result)

    def _change(self, request):
        if self.model is None:
            return self.core.change(request)
        try:
            expected = self.model.after(request, self.network.now, self.cluster.contents)
        except Refusal:
            expected = None
        try:
            self.core.change(request)
        except REFUSALS as error:
            assert expected is None, f"{request} was refused: {error}"
            raise
        except errors.LeaseExpired:
            assert request.request_id not in self.model.done, f"{request} was done, and then refused"
            raise
        assert expected is not None, f"{request} was not refused"
        self.model = expected
        return None

    def _tick(self):
        while self.alive:
            self.core.tick(self.network.now)
            self.model = self.model and self.model.expire(
                self.network.now - self.cluster.settings.timing.trash
            )
            self._gather()
            yield TICK_SECONDS

    def _gather(self):
        writes = self.core.take_writes()
        if writes and not self._writes:
            self.network.after(self.cluster.random.random() * COMMIT_SECONDS, self._commit)
        self._writes |= writes

    def _commit(self):
        cluster = self.cluster
        self.alive = self.alive and cluster.leader is self  # the store fences a deposed leader
        if not self.alive:
            return
        for key, value in self._writes.items():
            if value is None:
                del cluster.store[key]
            else:
                cluster.store[key] = value
        self._writes, replies, self._replies = {}, self._replies, []
        cluster.model = self.model
        self._compare()
        for reply, result in replies:
            reply(result)

    def _compare(self):
        """The namespace is the model's, and each chunk that it names is on some disk."""
        cluster, image = self.cluster, self.world.image
        if self.model is None:
            return
        referred = set()

        def flatten(node, path, entries):
            if isinstance(node, tree.Folder):
                entries[path] = FOLDER
                for name, child in node.children.items():
                    flatten(child, f"{path}/{name}", entries)
            else:
                chunks = [chunk for chunk, _ in tree.extents(node)]
                referred.update(chunks)
                entries[path] = sum([cluster.contents[chunk] for chunk in chunks], ())
            return entries

        entries = flatten(image.root, "", {})
        assert entries == {"": FOLDER} | self.model.entries, "the namespace is not what was written"
        trash = [flatten(item.node, "", {}) for item in image.trash.values()]
        assert trash == [subtree for _, _, subtree in self.model.trash], "the trash is not what was removed"
        files = [len(content) for content in entries.values() if content is not FOLDER]
        totals = len(files), len(entries) - len(files) - 1, sum(files)
        assert (image.root.files, image.root.folders, image.root.size) == totals
        assert referred == self.world.chunks.live.keys(), "reference counts have gone wrong"
        for chunk in referred - cluster.referred:
            assert cluster.good_copies(chunk), f"chunk {chunk:x} was committed, and is on no disk"
        cluster.referred, cluster.leased = referred, set(image.leases)
