"""Find themes in unlabelled calls, and themes that an index has not seen."""

from qindex.discovery.api import discover, flag_new_themes
from qindex.discovery.groups import Discovery, Group, MapPoint

__all__ = ["Discovery", "Group", "MapPoint", "discover", "flag_new_themes"]
