"""Errors whose message is written for the user, and is shown without a traceback of ours."""


class KubereduceError(Exception):
    """An operation failed for a reason that the message names. The command line exits 1."""


class OptionError(KubereduceError, ValueError):
    """An option or a field is wrong. The command line exits 2."""


class JobFailed(KubereduceError):
    """A job failed. For an error in its code, the message holds the author's own traceback."""
