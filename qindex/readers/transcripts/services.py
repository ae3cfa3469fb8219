"""The JSON of speech services. Most hold the words two or three times: each reader takes one."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from qindex.calls import Turn
from qindex.readers.drafts import ContentError
from qindex.readers.transcripts.turns import Speech, turns_of_phrases, turns_of_words

Json = dict[str, Any]


class Service(NamedTuple):
    name: str
    reader: Callable[[Json], list[Turn]]

    def turns(self, document: Json) -> list[Turn]:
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
    match document:
        case {"results": {"transcripts": list()}}:
            return Service("Amazon Transcribe", _amazon_transcribe)
        case {"Transcript": list(), "Participants": list()} | {"Transcript": [{"Content": _}, *_]}:
            return Service("Amazon Call Analytics or Contact Lens", _amazon_analytics)
        case {"results": {"channels": list()}}:
            return Service("Deepgram", _deepgram)
        case {"results": [{"alternatives": _} | {"resultEndTime": _}, *_]}:
            return Service("Google Speech-to-Text", _google)
        case {"response": {"results": list()}}:
            return Service(
                "Google Speech-to-Text", lambda operation: _google(operation["response"])
            )
        case {"recognizedPhrases": list()}:
            return Service("Azure batch", _azure)
        case {"audio_url": _, "status": _, "words": _} | {"acoustic_model": _, "text": _}:
            return Service("AssemblyAI", _assemblyai)
        case {"segments": [] | [{"start": _, "text": _}, *_]}:
            return WHISPER
        case {"chunks": [{"timestamp": _, "text": _}, *_]}:
            return Service("Whisper", _whisper_chunks)
        case {"transcription": [{"offsets": _, "text": _}, *_]}:
            return Service("Whisper", _whisper_cpp)
    return None


def _whisper(document: Json) -> list[Turn]:
    segments = document["segments"] or [{"text": document.get("text") or ""}]
    return turns_of_phrases(
        Speech(segment.get("start"), segment.get("speaker"), _whisper_text(segment))
        for segment in segments
    )


WHISPER = Service("Whisper", _whisper)


def _whisper_text(segment: Json) -> str:
    """The segment's text, unless its list of words has more: alignment can lose or add some."""
    text: str = segment["text"]
    words = [word.get("word", word.get("text", "")) for word in segment.get("words") or []]
    # Whisper's words bring their own spaces and WhisperX's do not, so compare without any.
    has_more = len("".join("".join(words).split())) > len("".join(text.split()))
    return " ".join(word.strip() for word in words) if has_more else text


def _whisper_chunks(document: Json) -> list[Turn]:
    return turns_of_phrases(
        Speech(chunk["timestamp"][0], chunk.get("speaker"), chunk["text"])
        for chunk in document.get("speakers") or document["chunks"]
    )


def _whisper_cpp(document: Json) -> list[Turn]:
    return turns_of_phrases(
        Speech(segment["offsets"]["from"], segment.get("speaker"), segment["text"])
        for segment in document["transcription"]
    )


def _amazon_transcribe(document: Json) -> list[Turn]:
    results = document["results"]
    if not results.get("items") and not results.get("channel_labels"):
        return turns_of_phrases(Speech(None, None, t["transcript"]) for t in results["transcripts"])
    # Older output names the speakers only in a list of its own, by each word's start.
    speaker_at = {
        item["start_time"]: item["speaker_label"]
        for segment in (results.get("speaker_labels") or {}).get("segments", [])
        for item in segment["items"]
    }
    channels = (results.get("channel_labels") or {}).get("channels") or [results]
    words: list[Speech] = []
    for channel in channels:
        for item in channel["items"]:
            text = item["alternatives"][0]["content"]
            if item.get("type") != "punctuation":
                start = item.get("start_time")
                speaker = item.get("speaker_label") or speaker_at.get(start)
                side = channel.get("channel_label") or item.get("channel_label")
                words.append(Speech(start, side or speaker, text))
            elif words:
                words[-1] = words[-1]._replace(text=words[-1].text + text)
    return turns_of_words(words)


def _amazon_analytics(document: Json) -> list[Turn]:
    roles = {p.get("ParticipantId"): p["ParticipantRole"] for p in document.get("Participants", [])}
    return turns_of_phrases(
        Speech(
            turn.get("BeginOffsetMillis", turn.get("AbsoluteTime")),
            turn.get("ParticipantRole") or roles.get(turn["ParticipantId"], turn["ParticipantId"]),
            turn["Content"],
        )
        for turn in document["Transcript"]
        if turn.get("Type", "MESSAGE") == "MESSAGE"  # a chat also lists who joined and left
    )


def _deepgram(document: Json) -> list[Turn]:
    channels = document["results"]["channels"]
    words: list[Speech] = []
    for number, channel in enumerate(channels):
        best = channel["alternatives"][0]
        for word in best.get("words") or [{"word": best["transcript"]}]:
            # Each channel numbers its speakers from 0, so only the channel tells them apart.
            speaker = number if len(channels) > 1 else word.get("speaker")
            words.append(
                Speech(word.get("start"), speaker, word.get("punctuated_word", word["word"]))
            )
    return turns_of_words(words)


def _google(document: Json) -> list[Turn]:
    channels: dict[object, list[Speech]] = {}
    for result in document["results"]:
        if result.get("alternatives"):
            words = list(_google_words(result))
            earlier = channels.setdefault(_google_field(result, "channelTag", "channel_tag"), [])
            if earlier and _says_it_all_again(words, earlier):
                earlier.clear()
            earlier += words
    is_stereo = len(channels) > 1
    return turns_of_words(
        word._replace(speaker=channel) if is_stereo else word
        for channel, words in channels.items()
        for word in words
    )


def _says_it_all_again(words: list[Speech], earlier: list[Speech]) -> bool:
    """With diarisation, Google's last result repeats the whole call, with the speakers."""
    if not words or words[0].speaker is None:
        return False
    return earlier[0].speaker is None or (
        len(words) >= len(earlier) and words[0]._replace(speaker=earlier[0].speaker) == earlier[0]
    )


def _google_words(result: Json) -> Iterator[Speech]:
    best = result["alternatives"][0]
    if best.get("transcript") and not best.get("words"):
        end = _google_field(result, "resultEndTime", "resultEndOffset", "result_end_time")
        yield Speech(_google_time(end), None, best["transcript"])
    for word in best.get("words") or []:
        start = _google_field(word, "startTime", "startOffset", "start_time", "start_offset")
        if start is None and _google_field(word, "endTime", "endOffset", "end_time", "end_offset"):
            start = 0  # Google leaves out a time of zero
        speaker = _google_field(word, "speakerLabel", "speakerTag", "speaker_label", "speaker_tag")
        yield Speech(_google_time(start), speaker, word["word"])


def _google_field(part: Json, *spellings: str) -> Any:
    """A field under the name that version 1, version 2 or the Python client gives it."""
    return next(filter(None, map(part.get, spellings)), None)


def _google_time(time: Any) -> object:
    if isinstance(time, dict):
        return int(time.get("seconds", 0)) + time.get("nanos", 0) / 1e9
    return time


def _azure(document: Json) -> list[Turn]:
    phrases = [phrase for phrase in document["recognizedPhrases"] if phrase.get("nBest")]
    is_stereo = len({phrase.get("channel") for phrase in phrases}) > 1
    return turns_of_phrases(
        Speech(
            phrase["offsetInTicks"],
            phrase["channel"] if is_stereo else phrase.get("speaker"),
            phrase["nBest"][0].get("display") or phrase["nBest"][0]["lexical"],
        )
        for phrase in phrases
    )


def _assemblyai(document: Json) -> list[Turn]:
    if (status := document.get("status", "completed")) != "completed":
        raise ContentError(f"is an AssemblyAI job with status {status!r}; export a completed one")
    words = (
        document.get("words") or document.get("utterances") or [{"text": document["text"] or ""}]
    )
    return turns_of_words(
        Speech(word.get("start"), word.get("speaker") or word.get("channel"), word["text"])
        for word in words
    )
