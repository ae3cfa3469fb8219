"""The errors that a user can fix. Each message is one line: the place, the cause and the fix.

A message never names a command-line flag. It names the Python argument in backticks, as in
`replace=True`, `labels=...` or `columns={"text": NAME}`, and the command line shows its own flag
in that place.
"""

FEW_GROUPS = 'A group counts as one call; to ignore a group column, use `columns={"group": ""}`'


class QindexError(Exception):
    """Base of every error that qindex raises on purpose."""


class InputError(QindexError, ValueError):
    """Calls or labels cannot be used as they are."""


class NewThemeError(InputError):
    """A label would start a new theme, but looks like a typo or a note."""


class UsageError(QindexError, ValueError):
    """A setting or an argument is unknown or out of range."""


class IndexFileError(QindexError):
    """An index file cannot be read or written."""


class EncoderError(QindexError):
    """A sentence encoder cannot be loaded, or is not the one that an index was built with."""


class ClusterError(QindexError):
    """A cluster cannot be reached, or cannot finish its work."""
