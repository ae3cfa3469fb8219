"""Each transcript format's traps, on small files."""

import pytest

from qindex.errors import InputError
from qindex.readers import read


def said(path):
    (call,) = read(path)
    return " | ".join(f"{turn.speaker}>{turn.text}" for turn in call.turns)


def amazon_word(text, start):
    return {"start_time": start, "type": "pronunciation", "alternatives": [{"content": text}]}


def google_result(*words, **fields):
    listed = [dict(zip(("word", "startTime", "speakerTag"), word, strict=False)) for word in words]
    return {"alternatives": [{"words": listed}], **fields}


def azure_phrase(text, channel, ticks):
    return {"channel": channel, "offsetInTicks": ticks, "nBest": [{"display": text}]}


def deepgram_channel(text, start):
    return {"alternatives": [{"words": [{"word": text, "start": start, "speaker": 0}]}]}


SERVICES = {
    "whisper": (
        {
            "text": "a b",
            "segments": [{"start": 2, "text": " b", "speaker": "S"}, {"start": 1, "text": "a"}],
        },
        ">a | S>b",
    ),
    "whisper chunks": ({"text": "a", "chunks": [{"timestamp": [0, None], "text": " a"}]}, ">a"),
    "whisper.cpp": ({"transcription": [{"offsets": {"from": 0}, "text": " a"}]}, ">a"),
    "amazon channels": (
        {
            "results": {
                "transcripts": [],
                "channel_labels": {
                    "channels": [
                        {"channel_label": "ch_0", "items": [amazon_word("b", "10.0")]},
                        {"channel_label": "ch_1", "items": [amazon_word("a", "9.5")]},
                    ]
                },
            }
        },
        "ch_1>a | ch_0>b",
    ),
    "contact lens": (
        {
            "Participants": [{"ParticipantId": "p1", "ParticipantRole": "AGENT"}],
            "Transcript": [{"ParticipantId": "p1", "BeginOffsetMillis": 0, "Content": "a"}],
        },
        "AGENT>a",
    ),
    "google diarised": (
        {
            "results": [
                google_result(("a", "0s"), ("b", "1.5s")),
                google_result(("a", "0s", 1), ("b", "1.5s", 2)),
            ]
        },
        "1>a | 2>b",
    ),
    "google stereo, ending in silence": (
        {
            "response": {
                "results": [
                    google_result(("b", "10s"), channelTag=1),
                    google_result(("a", "9s"), channelTag=2),
                    {"alternatives": [{}], "channelTag": 1},
                ]
            }
        },
        "2>a | 1>b",
    ),
    "google, which leaves out a start of zero": (
        {
            "results": [
                google_result(("b", "5s"), channelTag=1),
                {"alternatives": [{"words": [{"word": "a", "endOffset": "1s"}]}], "channelTag": 2},
            ]
        },
        "2>a | 1>b",
    ),
    "azure stereo": (
        {"recognizedPhrases": [azure_phrase("b", 0, 20), azure_phrase("a", 1, 10)]},
        "1>a | 0>b",
    ),
    "deepgram speaker 0": ({"results": {"channels": [deepgram_channel("a", 0)]}}, "0>a"),
    "deepgram stereo": (
        {"results": {"channels": [deepgram_channel("b", 2), deepgram_channel("a", 1)]}},
        "1>a | 0>b",
    ),
    "google in snake case, with no word times": (
        {
            "results": [
                {"alternatives": [{"transcript": text}], "channel_tag": tag, "result_end_time": end}
                for text, tag, end in (("a", 1, "2s"), ("c", 1, "9s"), ("b", 2, "5s"))
            ]
        },
        "1>a | 2>b | 1>c",
    ),
    "google with no times at all": (
        {"results": [{"alternatives": [{"transcript": "a"}], "channelTag": n} for n in (1, 2, 1)]},
        "1>a | 2>a | 1>a",
    ),
    "azure fast": (
        {
            "combinedPhrases": [{"text": "b a"}],
            "phrases": [
                {"channel": 0, "offsetMilliseconds": 90, "text": "b"},
                {"channel": 1, "offsetMilliseconds": 10, "text": "a"},
            ],
        },
        "1>a | 0>b",
    ),
    "speechmatics": (
        {
            "results": [
                {"type": kind, "start_time": 0, "end_time": 1}
                | {"alternatives": [{"content": text, "speaker": "S1"}]}
                for kind, text in (("word", "a"), ("punctuation", "."))
            ]
        },
        "S1>a.",
    ),
    "rev.ai": (
        {"monologues": [{"speaker": 0, "elements": [{"type": "text", "value": "a", "ts": 1}]}]},
        "0>a",
    ),
    "vcon": (
        {
            "vcon": "0.0.1",
            "parties": [{"name": "Ann"}],
            "dialog": [
                {"type": "recording", "encoding": "base64url", "body": "UklG"},
                {"type": "text", "parties": [0], "body": "b"},
            ],
            "analysis": [{"type": "transcript", "dialog": 0, "body": "a"}],
        },
        ">a | Ann>b",
    ),
    "assemblyai": (
        {
            "id": "job",
            "audio_url": "",
            "status": "completed",
            "utterances": None,
            "words": [{"text": "a", "start": 5}],
        },
        ">a",
    ),
}


@pytest.mark.parametrize("service", SERVICES)
def test_services(write, service):
    document, expected = SERVICES[service]
    assert said(write("0412.json", document)) == expected
    assert next(read("0412.json")).id == "0412"
    assert said(write("lines.jsonl", [document])) == expected
    assert said(write("nested.jsonl", [{"id": 1, "transcript": document}])) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Agent: hi\nand more\nCaller : at 10:30", "Agent>hi\nand more | Caller>at 10:30"),
        ("Ann Lee: hi\nSo the thing is: no\nBob: yes", "Ann Lee>hi\nSo the thing is: no | Bob>yes"),
        ("Problem: my card", ">Problem: my card"),
        ("Call 12\n\nAgent:\nhi", ">Call 12 | Agent>hi"),
        ("Agent: hi Customer: hello", "Agent>hi | Customer>hello"),
        ("[00:01] Ann: hi\n00:00:05 Bob: yes\nAnn (0:09): so", "Ann>hi | Bob>yes | Ann>so"),
        ("Speaker 1  0:03  \nhi\n\nAnn Lee  0:09\nyes", "Speaker 1>hi | Ann Lee>yes"),
        ("[Ann Lee] 10:01:02\nhi\n\n[Bob] 10:01:09\nyes", "Ann Lee>hi | Bob>yes"),
        ("00:00:02\tAnn:\thi\n00:00:09\tBob:\tyes", "Ann>hi | Bob>yes"),
        ("**Agent:** hi\n**Caller**: yes", "Agent>hi | Caller>yes"),
        ("Agent: at\n10:30 I think: yes", "Agent>at\n10:30 I think: yes"),
        ("Ann: when\nBob: soon\nMonday 10:30 then", "Ann>when | Bob>soon\nMonday 10:30 then"),
        ("[noise] hello", ">[noise] hello"),
        ("", ""),
    ],
)
def test_plain_text(write, text, expected):
    assert said(write("a.txt", text)) == expected


def webvtt(*payloads):
    cues = (f"00:0{n}.000 --> 00:0{n + 1}.000\n{text}\n\n" for n, text in enumerate(payloads))
    return "WEBVTT\n\n" + "".join(cues)


@pytest.mark.parametrize(
    ("payloads", "expected"),
    [
        ([" \nhi", " \nthere"], ">hi | >there"),
        (["yes", "yes"], ">yes | >yes"),
        (["a", "a\nb", "b", "b\n<00:03.500><c>c</c>"], ">a | >b | >c"),
        (["<v Ann>Q&amp;A\ntime</v> <v.loud Bob>no</v>"], "Ann>Q&A time | Bob>no"),
        (["Ann Lee: hi", "Bob: <unk> yes"], "Ann Lee>hi | Bob><unk> yes"),
    ],
)
def test_webvtt(write, payloads, expected):
    assert said(write("a.vtt", webvtt(*payloads))) == expected


def test_srt_is_sorted_by_time(write):
    cues = "1\n00:00:05,000 --> 00:00:06,000\nBob: <i>b</i>\n\n2\n00:00:01,000 --> 00:00:02,000\n"
    assert said(write("a.srt", cues + "[SPEAKER_00]: a\n")) == "SPEAKER_00>a | Bob>b"


def test_ctm_interleaves_channels_and_takes_the_first_alternative(write):
    lines = [";; note", "r A 1 1 a", "r A * * <ALT_BEGIN>", "r A 10 1 c", "r A * * <ALT>"]
    lines += ["r A 10 1 x", "r A * * <ALT_END>", "r B 2 1 b 0.9"]
    assert said(write("a.ctm", "\n".join(lines))) == "A>a | B>b | A>c"


def test_stm(write):
    text = "r 1 Ann 5 6 <o,f0> { um / uh } b { @ / x }\nr 2 Bob 1 2 a\nr 2 Bob 7 8\n"
    assert said(write("a.stm", text)) == "Bob>a | Ann>um b"


def test_nested_alternatives(write):
    assert said(write("a.stm", "r 1 Ann 5 6 <male> { a { b / c } / { d / e } f } and/or")) == (
        "Ann>a b and/or"
    )
    words = "<ALT_BEGIN> a <ALT> <ALT_BEGIN> b <ALT> c <ALT_END> d <ALT_END> e"
    assert said(write("a.ctm", "".join(f"r A 1 1 {word}\n" for word in words.split()))) == "A>a e"


def test_kaldi_joins_utterances_and_sides(write):
    write("data/text", "u1 b\nu2 a\n")
    write("data/segments", "u1 r-A 10 11\nu2 r-B 9 10\n")
    write("data/utt2spk", "u1 ann\nu2 bob\n")
    write("data/reco2file_and_channel", "r-A r A\nr-B r B\n")
    assert said("data") == "bob>a | ann>b"


def test_transcriber_never_loads_its_dtd(write):
    write("trans.dtd", "this would not parse")
    document = """<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE Trans SYSTEM "trans.dtd">
        <Trans><Speaker id="s1" name="Zoé"/><Turn speaker="s1 s2" startTime="0">
        <Who nb="1"/>allô<Event desc="rire"/>oui<Who nb="2"/>non</Turn></Trans>"""
    assert said(write("a.trs", document.encode("latin-1"))) == "Zoé>allô oui | s2>non"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.vtt", webvtt("a") + "00:xx --> 00:09.000\nb\n", "broken times in 1 of its 2 cues"),
        ("a.vtt", webvtt("a\n\nstray", "b"), "line 6: is text outside any cue"),
        ("a.vtt", "hello", "neither a WEBVTT line nor a cue"),
        ("a.srt", "hello", "line 1: is not an SRT cue"),
        ("a.ctm", "r A 1 1 a\nr A soon 1 b", "line 2: is not a CTM line"),
        ("a.stm", "r A Ann", "line 1: is not an STM line"),
        ("a.trs", "<Trans>", "not valid XML"),
        ("a.trs", '<!DOCTYPE T [<!ENTITY e SYSTEM "other.txt">]><Trans>&e;</Trans>', "entities"),
        ("a.json", {"recognizedPhrases": [{"nBest": [{}]}]}, "looks like Azure batch output"),
        ("a.json", {"audio_url": "", "status": "error", "words": None}, "status 'error'"),
        ("a.txt", "{\\rtf1 hello}", "not plain text"),
    ],
)
def test_what_is_wrong_is_named(write, name, content, message):
    with pytest.raises(InputError, match=message):
        list(read(write(name, content)))


def test_elevenlabs_words_are_speech_and_not_metadata(write):
    words = [("a", "word", 0), (" ", "spacing", 0), ("(cough)", "audio_event", 0), ("b", "word", 1)]
    listed = [
        {"text": text, "type": kind, "speaker_id": f"s{who}", "start": at}
        for at, (text, kind, who) in enumerate(words)
    ]
    path = write("a.json", {"language_code": "en", "text": "a (cough) b", "words": listed})
    assert (said(path), next(read(path)).metadata) == ("s0>a | s1>b", {})


@pytest.mark.parametrize("extension", ["csv", "jsonl"])
def test_timed_words_are_never_metadata(write, extension):
    row = {"text": "4111", "words": [{"word": "4111", "startTime": 0}], "site": "N"}
    assert next(read(write(f"a.{extension}", [row]))).metadata == {"site": "N"}
    nested = {"text": "4111", "asr": {"words": row["words"], "model": "m"}}
    assert next(read(write("b.jsonl", [nested]))).metadata == {"asr": {"model": "m"}}


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ({"segments": [{"start": 0, "role": "agent", "text": "a"}]}, "agent>a"),
        ({"segments": [{"start": 0, "text": "a"}], "language": "en", "text": "a"}, ">a"),
        ({"results": {"transcripts": [{"transcript": "a"}]}, "accountId": "1"}, ">a"),
    ],
)
def test_a_users_fields_beside_a_services_output_are_kept(write, output, expected):
    facts = {"date": "2026-03-01", "customer_id": "c9"}
    path = write("a.jsonl", [facts | output])
    assert (said(path), next(read(path)).metadata) == (expected, facts)
