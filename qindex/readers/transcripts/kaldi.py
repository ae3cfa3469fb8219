"""A Kaldi data folder → a call for each recording."""

from collections.abc import Iterator
from pathlib import Path

from qindex.readers.drafts import ContentError, Draft
from qindex.readers.sources import Source
from qindex.readers.transcripts.nist import are_times
from qindex.readers.transcripts.turns import Speech, turns_of_phrases

COMPANIONS = ("segments", "utt2spk", "reco2file_and_channel", "wav.scp")


def is_kaldi_text(path: Path) -> bool:
    return path.name == "text" and any(path.with_name(name).is_file() for name in COMPANIONS)


def read_kaldi(source: Source) -> Iterator[Draft]:
    """Each line of `text` is an utterance, which `segments` places in a recording."""
    segments = _companion(source, "segments")
    speakers = _companion(source, "utt2spk")
    sides = _companion(source, "reco2file_and_channel")  # the two recordings of one phone call
    calls: dict[str, tuple[int, list[Speech]]] = {}
    for number, utterance, words in _entries(source):
        match segments.get(utterance):
            case [recording, start, *_] if are_times(start):
                time = float(start)
            case None if not segments:
                recording, time = utterance, 0.0
            case _:
                cause = f"utterance {utterance!r} has no recording and start in segments; add them"
                source.reject(ContentError(cause, f"line {number}"))
                continue
        call_id, *channel = sides.get(recording) or [recording]
        speaker = " ".join(speakers.get(utterance, channel))
        calls.setdefault(call_id, (number, []))[1].append(Speech(time, speaker, " ".join(words)))
    for call_id, (number, speeches) in calls.items():
        yield Draft(id=call_id, turns=turns_of_phrases(speeches), where=f"line {number}")


def _companion(text: Source, name: str) -> dict[str, list[str]]:
    if text.path is None or not (path := text.path.with_name(name)).is_file():
        return {}
    return {key: fields for _, key, fields in _entries(Source(path, text.context))}


def _entries(source: Source) -> Iterator[tuple[int, str, list[str]]]:
    for number, line in enumerate(source.lines(), 1):
        if fields := line.split():
            yield number, fields[0], fields[1:]
