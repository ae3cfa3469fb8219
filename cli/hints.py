"""Turn the Python arguments that a library message names into the matching command-line flags.

See `qindex.errors` for how messages write them.
"""

import re

_ARGUMENT = re.compile(r"`([a-z_]+)=([^`]*)`")
_ITEM = re.compile(r"""\{['"](\w+)['"]: (.*)\}""")
# Every other argument's flag is its name, with hyphens for underscores.
_FLAGS = {"columns": "--column", "overwrite": "--force", "date_column": "--date"}


def with_flags(message: object) -> str:
    """The message, with `replace=True` as --replace, and `encoding="cp850"` as --encoding cp850."""
    return _ARGUMENT.sub(lambda found: _flag(found[1], found[2]), str(message))


def _flag(name: str, value: str) -> str:
    flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
    if value in ("", "...", "True"):
        return flag
    if item := _ITEM.fullmatch(value):
        return f"{flag} {item[1]}={_shell_word(item[2])}"
    return f"{flag} {_shell_word(value)}"


def _shell_word(value: str) -> str:
    """A Python string's quotes are kept only where a shell needs them."""
    bare = re.fullmatch(r"""['"]([\w%/.:-]*)['"]""", value)
    return bare[1] if bare else value
