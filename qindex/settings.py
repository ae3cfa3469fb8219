"""The settings of a system: one validated object for TOML, `--set`, Python and the index file."""

import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from qindex import presets
from qindex.encoders import encoder_name
from qindex.errors import UsageError

Share = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
Power = Annotated[float, Meta(ge=0, le=8)]
Segments = Literal["symmetric", "left-right", "speaker"]

DEFAULT_SYSTEM = "fused"
_PRESETS = Path(presets.__path__[0])


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Everything that a user can choose about an index. docs/systems.md explains each field."""

    # These defaults are the system `weighted`. Every other system is a set of changes to them.
    system: str = "weighted"

    # Terms
    mask: bool = True
    exclude: tuple[str, ...] = ()
    classes: dict[str, tuple[str, ...]] = {}
    chunks: bool = False
    chunk_gain: Share = 0.05
    chunk_calls: Annotated[int, Meta(ge=1)] = 4
    disfluencies: tuple[str, ...] = (
        "ah", "bah", "ben", "er", "erm", "euh", "heu", "hm", "hmm", "hum", "mm", "uh", "uhm", "um",
    )  # fmt: skip

    # Vocabulary
    words_per_theme: Annotated[int, Meta(ge=0)] = 0
    min_purity: Share = 0.0
    min_coverage: Share = 0.0

    # Distance
    measure: Literal["weighted", "angle", "cosine", "segment-cosine"] = "weighted"
    segments: Segments = "symmetric"
    only_segment: Annotated[int, Meta(ge=0, le=4)] = 0
    absent: Literal["union", "far", "agree"] = "union"
    spread: Share = 0.5
    recall: Annotated[float, Meta(gt=0, le=1)] = 0.98

    # Theme
    k: Annotated[int, Meta(ge=1)] = 32
    vote: Literal["count", "similarity", "ridge"] = "ridge"
    ridge: Positive = 0.15
    scores: Literal["none", "centroid", "linear"] = "none"
    blend: Share = 0.5
    tf_power: Power = 1.0
    gini_power: Power = 1.0
    cost: Positive = 1.0

    # Sentence embeddings
    encoder: str = ""
    dense_weight: Share = 0.9
    spreading: bool = False
    auto: tuple[Literal["dense_weight", "blend", "spreading"], ...] = ("dense_weight",)

    # Review
    target_accuracy: Share | None = None
    review_rate: Share | None = None

    def __post_init__(self) -> None:
        if self.target_accuracy is not None and self.review_rate is not None:
            raise ValueError("give target_accuracy or review_rate, not both")
        if self.only_segment and self.measure != "cosine":
            raise ValueError('only_segment needs measure = "cosine"')
        if self.encoder and self.measure == "angle":
            raise ValueError('an encoder does not work with measure = "angle"')

    @property
    def selects_terms(self) -> bool:
        return bool(self.words_per_theme or self.min_purity or self.min_coverage)

    def changed(self, **changes: Any) -> "Settings":
        """A validated copy. Text is read as the number or truth value that a field needs."""
        for name in changes.keys() - set(self.__struct_fields__):
            known = get_close_matches(name, self.__struct_fields__) or self.__struct_fields__
            raise UsageError(f"there is no setting {name!r}; try {', '.join(known)}")
        # numpy's numbers, as a grid search hands them over, become Python's.
        plain = {name: v.item() if hasattr(v, "item") else v for name, v in changes.items()}
        if "encoder" in changes:
            plain["encoder"] = encoder_name(changes["encoder"])
        if self.encoder or "encoder" in changes:  # a value that is given is no longer chosen
            plain.setdefault("auto", [name for name in self.auto if name not in changes])
        try:
            return msgspec.convert(msgspec.structs.asdict(self) | plain, Settings, strict=False)
        except msgspec.ValidationError as error:
            raise UsageError(_explain(error)) from None


# The name of a built-in system, a TOML file, or the settings themselves.
System = str | PathLike[str] | Settings


def system_names(*, extras: bool = True) -> list[str]:
    """The built-in systems. Without `extras`, only those that need no optional package."""
    names = sorted(entry.stem for entry in _PRESETS.iterdir() if entry.suffix == ".toml")
    return [name for name in names if extras or not load_settings(name).encoder]


def load_settings(system: str | PathLike[str] = DEFAULT_SYSTEM, /, **changes: Any) -> Settings:
    """The settings of a built-in system or of a TOML file, with some of them changed."""
    path = Path(system)
    if system in system_names():
        source = _PRESETS / f"{system}.toml"
    elif path.suffix == ".toml":
        source = path
    else:
        choices = ", ".join(system_names())
        raise UsageError(f"there is no system {str(system)!r}; give a .toml file or: {choices}")
    try:
        table = tomllib.loads(source.read_text("utf-8-sig"))
        settings = Settings(system=path.stem).changed(**table)
    except (OSError, ValueError) as error:
        raise UsageError(f"{system}: {getattr(error, 'strerror', error)}") from None
    return settings.changed(**changes)


def settings_of(system: System, changes: Mapping[str, Any]) -> Settings:
    """The settings that a `system` argument stands for, with some of them changed."""
    return (system if isinstance(system, Settings) else load_settings(system)).changed(**changes)


def differences(settings: Settings, base: Settings) -> dict[str, Any]:
    """The fields in which `settings` departs from `base`."""
    fields = msgspec.structs.asdict(settings)
    return {name: value for name, value in fields.items() if value != getattr(base, name)}


def _explain(error: msgspec.ValidationError) -> str:
    cause, _, name = str(error).removesuffix("`").partition(" - at `$.")
    for field in msgspec.structs.fields(Settings):
        if field.name == name and getattr(field.type, "__origin__", None) is Literal:
            cause += f"; choose from {', '.join(field.type.__args__)}"
    return f"setting {name}: {cause}" if name else cause
