"""How `info` looks."""

from typing import TYPE_CHECKING

from qindex.errors import FEW_GROUPS

from ..hints import with_flags
from .console import say
from .tables import percent, show, table
from .trials import show_trials, spell

if TYPE_CHECKING:
    from qindex import Summary

_SHORT_TEXT_WORDS, _FEW_LABELS = 30, 15  # on average, for a call and for a theme

# The singular and the plural for each key of `Summary.masked`.
_MASKED_KINDS = {
    "number": ("number", "numbers"),
    "iban": ("IBAN", "IBANs"),
    "email": ("e-mail address", "e-mail addresses"),
    "code": ("PIN or security code", "PINs or security codes"),
}


def _masked_items(summary: "Summary") -> str:
    counts = ((summary.masked.get(kind), names) for kind, names in _MASKED_KINDS.items())
    return ", ".join(f"{count:,} {names[count > 1]}" for count, names in counts if count)


def say_what_is_amiss(summary: "Summary") -> None:
    """Warn of problems in a new index that would otherwise show only as poor answers."""
    from qindex.readers.survey import similar_names

    if items := _masked_items(summary):
        say(f"Masked {items}. Names and street addresses are not masked.")
    if not summary.vocabulary:
        say("The vocabulary is empty, so no query will match. Check the text and the settings.")
    if not summary.labelled:
        say("No call has a label, so queries will get neighbours but no theme. See --labels.")
        return
    if unlabelled := summary.calls - summary.labelled:
        say(f"Calls without a label, which can be found but do not vote: {unlabelled:,}")
    for names in similar_names(summary.themes):
        say(f"Themes with nearly one name: {', '.join(map(repr, names))}. See relabel --rename.")
    if summary.review_below is None:
        say("Too few labelled calls to calibrate confidence, so all go to review.")
        say(with_flags(FEW_GROUPS) + ".")


def suggest_semantic(summary: "Summary") -> None:
    """Words alone do worst on short texts, and with few examples of each theme."""
    from qindex.settings import DEFAULT_SYSTEM

    if summary.settings.system != DEFAULT_SYSTEM or summary.settings.encoder:
        return
    is_short = summary.words < _SHORT_TEXT_WORDS * summary.calls
    if is_short or 0 < summary.labelled <= _FEW_LABELS * len(summary.themes):
        cause = "The texts are short" if is_short else "Each theme has few labelled calls"
        say(f"{cause}, so --system semantic, which also matches by meaning, may do better.")


def show_summary(summary: "Summary") -> None:
    from qindex.settings import Settings, differences

    settings = differences(summary.settings, Settings(system=summary.settings.system))
    if summary.settings.classes:
        settings["classes"] = ", ".join(summary.settings.classes)
    review = summary.review_below
    facts = {
        "system": summary.settings.system + (" (tuned)" if summary.trials else ""),
        "settings": spell(settings) or "the defaults",
        "calls": f"{summary.calls:,} ({summary.labelled:,} labelled)",
        "added since the last fit": f"{summary.added_since_fit:,}",
        "words": f"{summary.words:,}",
        "masked": _masked_items(summary) or ("nothing found" if summary.settings.mask else "off"),
        "vocabulary": f"{summary.vocabulary:,} terms",
        "held-out accuracy": percent(summary.held_out_accuracy),
        **(
            {"wrong labels": f"about {summary.label_noise:.0%}; `qindex audit` lists them"}
            if summary.label_noise
            else {}
        ),
        "sent to review": "all: too few labelled calls or groups"
        if review is None
        else f"confidence below {min(review, 1):.2f}",
        **({"shards": f"{summary.shards:,}"} if summary.shards else {}),
        "file format": summary.format_version,
    }
    show(table("", ["", ""], facts.items(), text=2))
    themes = [
        (name, f"{theme.calls:,}", ", ".join(theme.words + theme.chunks))
        for name, theme in summary.themes.items()
    ]
    if themes:
        show(table("", ["theme", "calls", "typical words and phrases"], themes, text=3))
    if summary.trials:
        show_trials(summary.trials)
