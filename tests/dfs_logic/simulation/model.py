"""The namespace written the obvious way, for the real one to be compared with."""

from kubereduce.dfs import messages as m

FOLDER = None  # a file is a tuple of the records that were written to it


class Refusal(Exception):
    pass


def _refuse_if(condition):
    if condition:
        raise Refusal


def _within(path, folder):
    return f"{path}/".startswith(f"{folder}/")


class Model:
    def __init__(self, entries=None, trash=(), done=frozenset()):
        self.entries = {"/.scratch": FOLDER} if entries is None else entries
        self.trash = trash  # of (path, time, entries by their path below it)
        self.done = done

    def after(self, request, now, contents):
        """The next model; `contents` has each chunk's records."""
        if request.request_id in self.done:
            return self
        model = Model(dict(self.entries), self.trash, self.done | {request.request_id})
        model._apply(request, now, lambda chunks: sum((contents[chunk.id] for chunk in chunks), ()))
        return model

    def expire(self, horizon):
        if not self.trash or self.trash[0][1] > horizon:
            return self
        return Model(self.entries, tuple(item for item in self.trash if item[1] > horizon), self.done)

    def _apply(self, request, now, read):
        match request:
            case m.Create():
                _refuse_if(len({file.path for file in request.files}) < len(request.files))
                for file in request.files:
                    self._put(file.path, {"": read(file.chunks)}, request.overwrite, now)
            case m.Append():
                old = self.entries.pop(request.path, ())
                _refuse_if(old is FOLDER)
                self._put(request.path, {"": old + read(request.chunks)})
            case m.MakeFolders(paths=[path]):
                if self.entries.get(path, ()) is not FOLDER:
                    self._put(path, {"": FOLDER})
            case m.Rename() if request.source == request.target:
                self._subtree(request.source)
            case m.Rename() | m.Copy():
                moving = isinstance(request, m.Rename)
                source, target = (request.source, request.target) if moving else request.pairs[0]
                _refuse_if(_within(source, target) or _within(target, source))
                self._put(target, self._subtree(source), request.overwrite, now)
                if moving:
                    self._remove(source, False, now)
            case m.Remove(paths=[path]):
                _refuse_if(len(self._subtree(path)) > 1 and not request.recursive)
                self._remove(path, not request.skip_trash, now)
            case m.Undelete():
                self._undelete(request.path)

    def _subtree(self, path):
        _refuse_if(path not in self.entries)
        return {name[len(path) :]: value for name, value in self.entries.items() if _within(name, path)}

    def _remove(self, path, to_trash, now):
        subtree = self._subtree(path)
        for below in subtree:
            del self.entries[path + below]
        if to_trash and not _within(path, "/.scratch"):
            self.trash += ((path, now, subtree),)

    def _put(self, path, subtree, overwrite=False, now=0):
        if path in self.entries:
            _refuse_if(not overwrite or (self.entries[path] is FOLDER) != (subtree[""] is FOLDER))
            self._remove(path, True, now)
        parent = path
        while parent := parent.rpartition("/")[0]:
            _refuse_if(self.entries.setdefault(parent, FOLDER) is not FOLDER)
        self.entries |= {path + below: value for below, value in subtree.items()}

    def _undelete(self, path):
        for index, (top, time, subtree) in reversed(list(enumerate(self.trash))):
            if _within(path, top) and (inner := path[len(top) :]) in subtree:
                taken = {name: value for name, value in subtree.items() if _within(name, inner)}
                self._put(path, {name[len(inner) :]: value for name, value in taken.items()})
                left = {name: value for name, value in subtree.items() if name not in taken}
                kept = ((top, time, left),) if left else ()
                self.trash = self.trash[:index] + kept + self.trash[index + 1 :]
                return
        raise Refusal
