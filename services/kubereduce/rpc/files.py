"""The master's calls about files, and who may make each. All are safe to repeat."""

from kubereduce.dfs import messages as m
from kubereduce.rpc.methods import ANYONE, Method, Role

_USERS = frozenset({Role.CLIENT})
_READERS = frozenset({Role.CLIENT, Role.CHUNKSERVER})

LOOKUP = Method("files.Lookup", m.Lookup, m.Found, _USERS)
LIST = Method("files.List", m.List, m.Listing, _USERS)
LOCATE = Method("files.Locate", m.Locate, m.Located, _USERS)
USAGE = Method("files.Usage", m.PathRequest, m.Usage, _USERS)
RACK = Method("files.Rack", m.Node, m.Rack, _READERS)
REPORT_BAD_COPY = Method("files.ReportBadCopy", m.ReportBadCopy, m.Empty, _READERS)

ALLOCATE = Method("files.Allocate", m.Allocate, m.Allocated, _USERS)
RENEW = Method("files.Renew", m.Leases, m.Empty, _USERS)
ABANDON = Method("files.Abandon", m.Leases, m.Empty, _USERS)
CREATE = Method("files.Create", m.Create, m.Empty, _USERS)
APPEND = Method("files.Append", m.Append, m.Empty, _USERS)
MAKE_FOLDERS = Method("files.MakeFolders", m.MakeFolders, m.Empty, _USERS)
RENAME = Method("files.Rename", m.Rename, m.Empty, _USERS)
COPY = Method("files.Copy", m.Copy, m.Empty, _USERS)
REMOVE = Method("files.Remove", m.Remove, m.Empty, _USERS)

UNDELETE = Method("files.Undelete", m.Undelete, m.Empty, _USERS)
EMPTY_TRASH = Method("files.EmptyTrash", m.EmptyTrash, m.Empty, _USERS)
LIST_TRASH = Method("files.ListTrash", m.PathRequest, m.TrashListing, _USERS)
CHECK = Method("files.Check", m.Check, m.Checked, _USERS)
BACKUP = Method("files.Backup", m.ReadBackup, m.BackupPiece, _USERS)
BACKUP_SAVED = Method("files.BackupSaved", m.BackupSaved, m.Empty, _USERS)
RESTORE = Method("files.Restore", m.BackupPiece, m.Empty, _USERS)

HEARTBEAT = Method("files.Heartbeat", m.Heartbeat, m.Orders, frozenset({Role.CHUNKSERVER}))
CONFIGURE = Method("files.Configure", m.Configure, m.Health, frozenset({Role.OPERATOR}))
HEALTH = Method("files.Health", m.Empty, m.Health, ANYONE)
