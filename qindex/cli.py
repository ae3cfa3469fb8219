"""Makes the checkout's `cli/` importable as `qindex.cli`.

An installed qindex has a real `qindex/cli/` package, which Python prefers to this module.
"""

from pathlib import Path

__path__ = [str(Path(__file__).parent.parent / "cli")]
