"""Why the file system refuses a request. Each is also the built-in error that a local disk would raise."""

from kubereduce.errors import KubereduceError


class DFSError(KubereduceError, OSError):
    pass


class NotFound(DFSError, FileNotFoundError):
    pass


class AlreadyExists(DFSError, FileExistsError):
    pass


class NotAFolder(DFSError, NotADirectoryError):
    pass


class IsAFolder(DFSError, IsADirectoryError):
    pass


class FolderNotEmpty(DFSError):
    pass


class InvalidRequest(DFSError, ValueError):
    """A malformed path, a request past a stated limit, or a backup that cannot be used."""


class LeaseExpired(DFSError):
    """The chunks may have been collected already, so they must be written again."""


class NoSpace(DFSError):
    pass


class NotReady(DFSError):
    """Too few chunkservers are up, or they have yet to report to a new master. Try again shortly."""


class WrongCluster(DFSError):
    """A chunkserver holds the data of another file system than the master's."""
