"""The master's calls about files, and who may make each. All are safe to repeat."""

from kubereduce.dfs import messages as m
from kubereduce.dfs.heartbeat import Heartbeat, Orders
from kubereduce.dfs.status import Configure, Health
from kubereduce.rpc.methods import ANYONE, Empty, Method, Role

_USERS = frozenset({Role.CLIENT})
_READERS = frozenset({Role.CLIENT, Role.CHUNKSERVER})

LOOKUP = Method("files.Lookup", m.Lookup, m.Found, _USERS)
LIST = Method("files.List", m.List, m.Listing, _USERS)
LOCATE = Method("files.Locate", m.Locate, m.Located, _USERS)
USAGE = Method("files.Usage", m.PathRequest, m.Usage, _USERS)
RACK = Method("files.Rack", m.Node, m.Rack, _READERS)
REPORT_BAD_COPY = Method("files.ReportBadCopy", m.ReportBadCopy, Empty, _READERS)

ALLOCATE = Method("files.Allocate", m.Allocate, m.Allocated, _USERS)
RENEW = Method("files.Renew", m.Leases, Empty, _USERS)
ABANDON = Method("files.Abandon", m.Leases, Empty, _USERS)
CREATE = Method("files.Create", m.Create, Empty, _USERS)
APPEND = Method("files.Append", m.Append, Empty, _USERS)
MAKE_FOLDERS = Method("files.MakeFolders", m.MakeFolders, Empty, _USERS)
RENAME = Method("files.Rename", m.Rename, Empty, _USERS)
COPY = Method("files.Copy", m.Copy, Empty, _USERS)
REMOVE = Method("files.Remove", m.Remove, Empty, _USERS)

UNDELETE = Method("files.Undelete", m.Undelete, Empty, _USERS)
EMPTY_TRASH = Method("files.EmptyTrash", m.EmptyTrash, Empty, _USERS)
LIST_TRASH = Method("files.ListTrash", m.PathRequest, m.TrashListing, _USERS)
CHECK = Method("files.Check", m.Check, m.Checked, _USERS)
BACKUP = Method("files.Backup", m.ReadBackup, m.BackupPiece, _USERS)
BACKUP_SAVED = Method("files.BackupSaved", m.BackupSaved, Empty, _USERS)
RESTORE = Method("files.Restore", m.BackupPiece, Empty, _USERS)

HEARTBEAT = Method("files.Heartbeat", Heartbeat, Orders, frozenset({Role.CHUNKSERVER}))
CONFIGURE = Method("files.Configure", Configure, Health, frozenset({Role.OPERATOR}))
HEALTH = Method("files.Health", Empty, Health, ANYONE)
