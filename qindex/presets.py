"""Makes the checkout's `indexes/` importable as `qindex.presets`.

An installed qindex has a real `qindex/presets/` package, which Python prefers to this module.
"""

from pathlib import Path

__path__ = [str(Path(__file__).parent.parent / "indexes")]
