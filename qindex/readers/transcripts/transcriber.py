"""Transcriber's XML (.trs) → a call."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from qindex.calls import Turn
from qindex.readers import streams
from qindex.readers.drafts import ContentError, Draft
from qindex.readers.limits import MAX_LINE_CHARACTERS
from qindex.readers.sources import Source
from qindex.readers.transcripts.turns import timed_turn, turns_of_phrases


def read_transcriber(source: Source) -> Iterator[Draft]:
    from defusedxml import DefusedXmlException, ElementTree

    # The parser takes bytes, since XML names its own encoding. It never loads the DTD.
    document = b"".join(streams.within(MAX_LINE_CHARACTERS, source.bytes))
    try:
        root = ElementTree.fromstring(document)
    except DefusedXmlException:
        raise ContentError("declares XML entities, which are never expanded; remove them") from None
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise ContentError(
            f"is not valid XML ({error}); fix it, or the encoding it names"
        ) from None
    if root.tag != "Trans":
        raise ContentError(
            f"has <{root.tag}> where a Transcriber file has <Trans>; export it again"
        )
    names = {speaker.get("id", ""): speaker.get("name") for speaker in root.iter("Speaker")}
    speeches = (speech for turn in root.iter("Turn") for speech in _speeches(turn, names))
    yield Draft(turns=turns_of_phrases(speeches))


def _speeches(turn: Element, names: dict[str, str | None]) -> Iterator[Turn]:
    """The words follow a turn's empty elements. Where speakers overlap, <Who> picks one."""
    listed = turn.get("speaker", "").split()
    speakers = {str(number): names.get(key) or key for number, key in enumerate(listed, 1)}
    spans = [(speakers.get("1"), [turn.text or ""])]
    for mark in turn:
        if mark.tag == "Who":
            spans.append((speakers.get(mark.get("nb", "")), []))
        spans[-1][1].append(mark.tail or "")
    for speaker, texts in spans:
        text = " ".join(" ".join(texts).split())
        yield timed_turn(speaker, text, turn.get("startTime"), turn.get("endTime"))
