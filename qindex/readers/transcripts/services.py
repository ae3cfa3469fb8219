"""The JSON of speech services. Most hold the words two or three times: each reader takes one."""

from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any, NamedTuple

from msgspec.structs import replace

from qindex.calls import Turn
from qindex.readers.cells import decode_json
from qindex.readers.drafts import ContentError
from qindex.readers.transcripts.dialogue import turns_of_text
from qindex.readers.transcripts.times import timeline
from qindex.readers.transcripts.turns import (
    in_order,
    timed_turn,
    turns_of_phrases,
    turns_of_words,
    with_times,
)

Json = dict[str, Any]

_MILLISECONDS = 1000
_TICKS = 10_000_000


class Service(NamedTuple):
    name: str
    reader: Callable[[Json], list[Turn]]
    details: str | None = None  # the keys that describe its job; None if they are too many to list

    def users_fields(self, document: Json) -> Json:
        """The plain values and the `metadata` that a user has put beside the service's output."""
        if self.details is None:
            return {}
        return {
            key: value
            for key, value in document.items()
            if key not in self.details.split()
            and (key == "metadata" or not isinstance(value, list | dict))
        }

    def turns(self, document: Json) -> list[Turn]:
        """A reader indexes every key that it relies on, so a different shape is an error."""
        try:
            return self.reader(document)
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            flaw = (
                f"lacks {error}" if isinstance(error, KeyError) else "has a part of the wrong type"
            )
            raise ContentError(
                f"looks like {self.name} output, but {flaw}; export it again"
            ) from None


def recognise(document: Json) -> Service | None:
    """The service whose schema the document has."""
    match document:
        case {"results": {"transcripts": list()}}:
            return Service(
                "Amazon Transcribe", _amazon_transcribe, "jobName accountId status isRedacted"
            )
        case {"Transcript": list(), "Participants": list()} | {"Transcript": [{"Content": _}, *_]}:
            return Service("Amazon Call Analytics or Contact Lens", _amazon_analytics)
        case {"results": {"channels": list()}}:
            return Service("Deepgram", _deepgram, "metadata")
        case {"results": [{"type": str(), "alternatives": [{"content": _}, *_]}, *_]} | {
            "results": list(),
            "format": str(),
            "metadata": dict(),
        }:
            return Service("Speechmatics", _speechmatics, "format metadata")
        case {"results": [{"alternatives": _} | {"resultEndTime": _}, *_]}:
            details = "metadata requestId request_id totalBilledTime total_billed_time @type"
            return Service("Google Speech-to-Text", _google, details)
        case {"response": {"results": list()}}:
            return Service("Google Speech-to-Text", lambda job: _google(job["response"]))
        case {"recognizedPhrases": list()}:
            return Service("Azure batch", _azure_batch)
        case {"combinedPhrases": list(), "phrases": list()}:
            return Service("Azure fast transcription", _azure_fast)
        case {"audio_url": _, "status": _, "words": _} | {"acoustic_model": _, "text": _}:
            return Service("AssemblyAI", _assemblyai)
        case {"monologues": [{"elements": list()}, *_]}:
            return Service("Rev.ai", _rev, "")
        case {"vcon": _, "dialog": list()} | {"uuid": _, "parties": list(), "dialog": list()}:
            return Service("vCon", _vcon)
        case {"segments": [] | [{"start": _, "text": _}, *_]}:
            return WHISPER
        case {"chunks": [{"timestamp": _, "text": _}, *_]}:
            return Service("Whisper", _whisper_chunks)
        case {"transcription": [{"offsets": _, "text": _}, *_]}:
            return Service("Whisper", _whisper_cpp)
        case {"language_code": _, "text": _, "words": [{"text": _}, *_]} if "start" not in document:
            details = "text language_code language_probability transcription_id audio_duration_secs"
            return Service("ElevenLabs", _elevenlabs, details)
    return None


def _whisper(document: Json) -> list[Turn]:
    segments = document["segments"] or [{"text": document.get("text") or ""}]
    return turns_of_phrases(
        timed_turn(part.get("speaker"), _whisper_text(part), part.get("start"), part.get("end"))
        for part in segments
    )


WHISPER = Service("Whisper", _whisper, "text language language_probability duration task model")


def _whisper_text(segment: Json) -> str:
    """The segment's text, unless its list of words has more: alignment can lose or add some."""
    text: str = segment["text"]
    words = [word.get("word", word.get("text", "")) for word in segment.get("words") or []]
    # Whisper's words bring their own spaces and WhisperX's do not, so compare without any.
    has_more = len("".join("".join(words).split())) > len("".join(text.split()))
    return " ".join(word.strip() for word in words) if has_more else text


def _whisper_chunks(document: Json) -> list[Turn]:
    return turns_of_phrases(
        timed_turn(chunk.get("speaker"), chunk["text"], *chunk["timestamp"][:2])
        for chunk in document.get("speakers") or document["chunks"]
    )


def _whisper_cpp(document: Json) -> list[Turn]:
    return turns_of_phrases(
        timed_turn(part.get("speaker"), part["text"], times["from"], times.get("to"), _MILLISECONDS)
        for part in document["transcription"]
        for times in [part["offsets"]]
    )


def _attach(words: list[Turn], punctuation: str) -> None:
    if words:
        words[-1] = replace(words[-1], text=words[-1].text + punctuation.strip())


def _amazon_transcribe(document: Json) -> list[Turn]:
    results = document["results"]
    if not results.get("items") and not results.get("channel_labels"):
        return turns_of_phrases(
            timed_turn(None, part["transcript"]) for part in results["transcripts"]
        )
    # Older output names the speakers only in a list of its own, by each word's start.
    speaker_at = {
        item["start_time"]: item["speaker_label"]
        for segment in (results.get("speaker_labels") or {}).get("segments", [])
        for item in segment["items"]
    }
    words: list[Turn] = []
    for channel in (results.get("channel_labels") or {}).get("channels") or [results]:
        for item in channel["items"]:
            text = item["alternatives"][0]["content"]
            if item.get("type") == "punctuation":
                _attach(words, text)
                continue
            start = item.get("start_time")
            speaker = item.get("speaker_label") or speaker_at.get(start)
            side = channel.get("channel_label") or item.get("channel_label")
            words.append(timed_turn(side or speaker, text, start, item.get("end_time")))
    return turns_of_words(words)


def _amazon_analytics(document: Json) -> list[Turn]:
    roles = {p.get("ParticipantId"): p["ParticipantRole"] for p in document.get("Participants", [])}
    # A chat also lists who joined and left.
    said = [turn for turn in document["Transcript"] if turn.get("Type", "MESSAGE") == "MESSAGE"]
    turns = [
        timed_turn(
            turn.get("ParticipantRole") or roles.get(turn["ParticipantId"], turn["ParticipantId"]),
            turn["Content"],
            turn.get("BeginOffsetMillis"),
            turn.get("EndOffsetMillis"),
            _MILLISECONDS,
        )
        for turn in said
    ]
    if any(moments := [turn.get("AbsoluteTime") for turn in said]):
        turns = with_times(turns, timeline(moments), [None] * len(turns))
    return turns_of_phrases(turns)


def _deepgram(document: Json) -> list[Turn]:
    channels = document["results"]["channels"]
    words: list[Turn] = []
    for number, channel in enumerate(channels):
        best = channel["alternatives"][0]
        for word in best.get("words") or [{"word": best["transcript"]}]:
            # Each channel numbers its speakers from 0, so only the channel tells them apart.
            speaker = number if len(channels) > 1 else word.get("speaker")
            text = word.get("punctuated_word", word["word"])
            words.append(timed_turn(speaker, text, word.get("start"), word.get("end")))
    return turns_of_words(words)


def _speechmatics(document: Json) -> list[Turn]:
    channels: dict[object, list[Turn]] = {}
    for item in document["results"]:
        if item["type"] == "speaker_change":
            continue
        best, words = item["alternatives"][0], channels.setdefault(item.get("channel"), [])
        if item["type"] == "punctuation":
            _attach(words, best["content"])
        else:
            speaker = item.get("channel") or best.get("speaker")
            known = None if speaker == "UU" else speaker
            words.append(timed_turn(known, best["content"], item["start_time"], item["end_time"]))
    return turns_of_words(word for words in channels.values() for word in words)


def _rev(document: Json) -> list[Turn]:
    words: list[Turn] = []
    for monologue in document["monologues"]:
        speaker = monologue.get("speaker_name") or monologue["speaker"]
        for item in monologue["elements"]:
            if item["type"] == "punct":
                _attach(words, item["value"])
            else:
                words.append(timed_turn(speaker, item["value"], item.get("ts"), item.get("end_ts")))
    return turns_of_words(words)


def _google(document: Json) -> list[Turn]:
    results = [result for result in document["results"] if _has_speech(result)]
    channels = [_google_field(result, "channel_tag") for result in results]
    is_stereo = len(set(channels)) > 1
    heard: dict[object, list[tuple[int, Turn]]] = {}  # each word with its result's position
    for at, (result, channel) in enumerate(zip(results, channels, strict=True)):
        words, earlier = list(_google_words(result)), heard.setdefault(channel, [])
        if earlier and _is_diarised_repeat(words, earlier[0][1], len(earlier)):
            earlier.clear()
        earlier += ((at, word) for word in words)
    placed = [
        (at, replace(word, speaker=str(channel or "")) if is_stereo else word)
        for channel, own in heard.items()
        for at, word in own
    ]
    words = [word for _, word in sorted(placed, key=itemgetter(0))]
    # Without word times, a result has only its end to be sorted by.
    return turns_of_words(in_order(words, [w.end if w.start is None else w.start for w in words]))


def _has_speech(result: Json) -> bool:
    is_silence = any(key.startswith("result") for key in result) and "alternatives" not in result
    return not is_silence and bool(result["alternatives"])


def _is_diarised_repeat(words: list[Turn], first: Turn, count: int) -> bool:
    """With diarisation, Google's last result repeats the whole call, with the speakers."""
    if not words or not words[0].speaker:
        return False
    is_repeat = len(words) >= count and replace(words[0], speaker=first.speaker) == first
    return is_repeat or not first.speaker


def _google_words(result: Json) -> Iterator[Turn]:
    best = result["alternatives"][0]
    if not best.get("words") and best.keys() - {"confidence", "words"}:
        end = _google_field(result, "result_end_time", "result_end_offset")
        yield timed_turn(None, best["transcript"], None, end)
    for word in best.get("words") or []:
        start = _google_field(word, "start_time", "start_offset")
        end = _google_field(word, "end_time", "end_offset")
        speaker = _google_field(word, "speaker_label", "speaker_tag")
        # Google leaves out a time of zero.
        yield timed_turn(speaker, word["word"], 0 if end and start is None else start, end)


def _google_field(part: Json, *names: str) -> Any:
    """A field under its name in version 1 or 2. The REST API spells it in camel case."""
    for name in names:
        camel_case = name[0] + name.title().replace("_", "")[1:]
        if isinstance(value := part.get(name) or part.get(camel_case), dict):  # a duration
            return int(value.get("seconds", 0)) + value.get("nanos", 0) / 1e9
        if value:
            return value
    return None


def _azure_batch(document: Json) -> list[Turn]:
    phrases = [phrase for phrase in document["recognizedPhrases"] if phrase.get("nBest")]
    texts = [p["nBest"][0].get("display") or p["nBest"][0]["lexical"] for p in phrases]
    return _azure(phrases, texts, "InTicks", _TICKS)


def _azure_fast(document: Json) -> list[Turn]:
    phrases = document["phrases"] or document["combinedPhrases"]
    return _azure(phrases, [phrase["text"] for phrase in phrases], "Milliseconds", _MILLISECONDS)


def _azure(phrases: list[Json], texts: list[str], unit: str, per_second: int) -> list[Turn]:
    is_stereo = len({phrase.get("channel") for phrase in phrases}) > 1
    turns = []
    for phrase, text in zip(phrases, texts, strict=True):
        start = phrase.get(f"offset{unit}", phrase.get("offset"))
        length = phrase.get(f"duration{unit}", phrase.get("duration"))
        end = (start or 0) + length if isinstance(length, int | float) else None
        speaker = phrase["channel"] if is_stereo else phrase.get("speaker")
        turns.append(timed_turn(speaker, text, start, end, per_second))
    return turns_of_phrases(turns)


def _assemblyai(document: Json) -> list[Turn]:
    if (status := document.get("status", "completed")) != "completed":
        raise ContentError(f"is an AssemblyAI job with status {status!r}; export a completed one")
    words = (
        document.get("words") or document.get("utterances") or [{"text": document["text"] or ""}]
    )
    return turns_of_words(
        timed_turn(speaker, word["text"], word.get("start"), word.get("end"), _MILLISECONDS)
        for word in words
        for speaker in [word.get("speaker") or word.get("channel")]
    )


def _elevenlabs(document: Json) -> list[Turn]:
    return turns_of_words(
        timed_turn(word.get("speaker_id"), word["text"], word.get("start"), word.get("end"))
        for word in document["words"]
        if word.get("type") != "audio_event"
    )


def _vcon(document: Json) -> list[Turn]:
    """Typed messages, and the transcripts of recordings. A recording's own body is audio."""
    parties = [party.get("name") or at for at, party in enumerate(document.get("parties") or [])]
    transcripts = {
        str(entry.get("dialog", 0)).strip("[]"): entry
        for entry in document.get("analysis") or []
        if entry["type"] == "transcript"
    }
    turns: list[Turn] = []
    for number, dialog in enumerate(document["dialog"]):
        if dialog["type"] not in ("text", "recording"):
            continue
        entry = dialog if dialog["type"] == "text" else transcripts.get(str(number))
        if entry is None or str(entry.get("encoding")).startswith("base64"):
            raise ContentError(f"is a vCon with no plain transcript of dialog {number}; add one")
        body = entry["body"]
        if entry.get("encoding") == "json" and isinstance(body, str):
            body = decode_json(body)
        if entry is dialog:
            listed = dialog.get("originator", dialog["parties"])
            turns.append(
                timed_turn(parties[listed[0] if isinstance(listed, list) else listed], body)
            )
        elif isinstance(body, dict) and (service := recognise(body)):
            turns += service.turns(body)
        else:
            turns += turns_of_text(body if isinstance(body, str) else body["transcript"])
    return turns
