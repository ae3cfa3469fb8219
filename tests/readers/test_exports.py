"""Meeting and chat exports, markup, and the times of turns."""

import pytest

from qindex.calls import Turn
from qindex.errors import InputError
from qindex.readers import read

# Each layout is filled in with these turns. The second name is one that no rule on case accepts.
SAID = [("Mara Quill", "billing desk"), ("odo fenn", "I paid at 10:30"), ("Mara Quill", "I see")]
LAYOUTS = {
    "Teams cues": "0:0:{s}.0 --> 0:0:{s}.500\n{name}\n{text}\n",
    "Teams document": "{name}   0:{s:02}\n{text}\n\n",
    "Teams copied": "{name}\n0:{s:02}\n{text}\n",
    "Teams in a browser": "{name}\n0 minutes {s} seconds0:{s:02}\n{name} 0 minutes\n{text}\n",
    "name and colon above": "{name}:\n00:{s:02}\n{text}\n",
    "voices with no header": "00:00:{s:02}.000 --> 00:00:{s:02}.500\n<v {name}>{text}</v>\n\n",
    "day headings": "Monday, March 2, 2026\n09:14:{s:02} {name}: {text}\n",
    "Teams chat": "[3/2/2026 9:14:{s:02} AM] {name}\n{text}\n",
    "one space": "{name} 00:{s:02}\n{text}\n",
    "Zoom captions": "[{name}] 14:03:{s:02}\n{text}\n\n",
    "Zoom chat": "14:03:{s:02} From {name} to Everyone:\n\t{text}\n",
    "old Zoom chat": "14:03:{s:02}\t From  {name} : {text}\n",
    "Meet": "00:00:{s:02}\n\n{name}: {text}\n",
    "Meet chat": "00:00:{s:02}.000,00:00:{s:02}.500\n{name}: {text}\n\n",
    "WhatsApp on iOS": "\u200e[02.03.26, 9:14:{s:02}\u202fPM] {name}: {text}\n",
    "WhatsApp in Finnish": "[2.3.2026 klo 14.08.{s:02}] {name}: {text}\n",
    "Rev.ai": "{name}    00:00:{s:02}    {text}\n",
    "Rev": "{name} (00:{s:02}):\n{text}\n\n",
    "old Rev": "{name}: (00:{s:02})\n{text}\n\n",
    "a log": "2026-03-02T09:14:{s:02}Z {name}: {text}\n",
    "live chat": "{name} (Mar 2, 2026, 9:14:{s:02} AM): {text}\n",
    "HTML": "<p>[00:{s:02}] <b>{name}:</b> {text}</p>",
}


def turns_in(write, content, name="a.txt"):
    (call,) = read(write(name, content))
    return call.turns


def said(turns):
    return [(turn.speaker, turn.text) for turn in turns]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_names_and_times_never_become_speech(write, layout):
    lines = (
        LAYOUTS[layout].format(name=name, text=text, s=5 * at)
        for at, (name, text) in enumerate(SAID)
    )
    turns = turns_in(write, "".join(lines))
    assert said(turns) == SAID
    assert [turn.start for turn in turns] == [0, 5, 10]


@pytest.mark.parametrize(
    "name",
    [
        *("odo fenn", "ODO FENN", "Fenn, Odo", "Odo - Globex", "Odo | Globex & Co", "Dr. O. Fenn"),
        *("Odo Fenn (he/him)", "odo's iPhone", "+44 7700 900123", "odo@example.org", "Odo 🚌"),
        *("王 小明", "jean de la fontaine"),
    ],
)
@pytest.mark.parametrize("extension", ["txt", "vtt"])
def test_a_name_in_any_case_or_punctuation(write, name, extension):
    expected = [("Mara Quill", "hello"), (name, "my bag"), ("Mara Quill", "I see")]
    cue = "00:0{0}.000 --> 00:0{0}.900\n" if extension == "vtt" else ""
    text = "".join(
        f"{cue.format(at)}{who}: {words}\n\n" for at, (who, words) in enumerate(expected)
    )
    assert said(turns_in(write, text, f"a.{extension}")) == expected


def test_whatsapp_notices_and_days(write):
    text = (
        "12/31/26, 11:58 PM - Messages and calls are end-to-end encrypted. Tap to learn more.\n"
        "12/31/26, 11:59 PM - the boss: my order\nRef: 10:30 slot\n"
        "12/31/26, 11:59 PM - the boss: <Media omitted>\n"
        "1/1/27, 12:00 AM - Ann joined using this group's invite link\n"
        "1/1/27, 12:01 AM - Ann: on its way\n"
    )
    assert turns_in(write, text) == [
        Turn("the boss", "my order\nRef: 10:30 slot", 0),
        Turn("Ann", "on its way", 120),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "abc-defg-hij (2026-03-02 09:14 GMT) - Transcript\nAttendees\nAnn Lee, Bob\nTranscript\n"
        "This editable transcript was computer generated and might contain errors.\n"
        "Ann Lee: hi\n00:05:00\nBob: yes\nMeeting ended after 00:05:12 👋\n",
        "Call-20260302-Meeting Recording\nMarch 2, 2026, 9:14AM\n5m 3s\n\n"
        "Ann Lee started transcription\n\nAnn Lee   0:03\nhi\n\nBob   0:09\nyes\n\n"
        "Ann Lee stopped transcription\n",
        "Ann Lee\nhi\n\nBob\nyes\n",
        "Ann Lee：hi\nBob：yes\n",
    ],
)
def test_headers_and_footers_are_not_speech(write, text):
    assert said(turns_in(write, text)) == [("Ann Lee", "hi"), ("Bob", "yes")]


@pytest.mark.parametrize(
    "text",
    [
        "I called at 10:30\nand again at 11:00\nand nobody came",
        "the train\n10:30\nwas late",
        "On 3/2/26 10:30 I paid\nand then it failed",
        "it was <5 pounds but the fee came to >20",
        "<a lot of noise> R&D said this&nothing [so I left] <unk>",
        "Hello there\nI lost my bag\n\nIt was red\nand small",
        "see https://example.org\nor https://example.com",
    ],
)
def test_speech_that_looks_like_a_stamp_or_markup_stays(write, text):
    assert turns_in(write, text) == [Turn("", text)]


@pytest.mark.parametrize("layout", ["[{}] {}\n", "{} - {}\n", "{}\t{}\n"])
def test_a_role_needs_no_colon(write, layout):
    expected = [("Agent", "hi"), ("Speaker 2", "yes")]
    assert said(turns_in(write, "".join(layout.format(*turn) for turn in expected))) == expected


def test_names_in_lower_case_above_sentences(write):
    text = "0:0:0.0 --> 0:0:3.0\nquill, mara\nHello.\n0:0:4.0 --> 0:0:6.0\nodo fenn\nMy bag.\n"
    assert said(turns_in(write, text)) == [("quill, mara", "Hello."), ("odo fenn", "My bag.")]


def test_untimed_sentences_of_a_recogniser_are_one_call(write):
    rows = [{"transcript": "hi", "confidence": 0.9, "channel": side} for side in (1, 2)]
    assert said(turns_in(write, rows, "a.json")) == [("1", "hi"), ("2", "hi")]


def test_an_answer_that_is_a_time_or_a_field_stays(write):
    text = "Agent: when?\nCaller: 10:30\nAgent: and back?\nCaller: 11:00\naccount number: 12"
    assert said(turns_in(write, text))[1::2] == [
        ("Caller", "10:30"),
        ("Caller", "11:00\naccount number: 12"),
    ]


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (f'<span style="{"color: red; " * 99}">I can&#39;t</span>&nbsp;pay', "I can't pay"),
        (
            "<style>p {color: red}</style><!-- x --><p>re<b>fund</b></p>me<br/>now",
            "refund\nme\nnow",
        ),
        ("&lt;p&gt;fish &amp;amp; chips&lt;/p&gt;", "fish & chips"),
        ('<at id="0">Ann</at> it is &lt;5', "Ann it is <5"),
        ("\x1b[32mmy bag\x1b[0m", "my bag"),
    ],
)
def test_html_is_markup_in_every_shape_of_table(write, html, text):
    rows = [{"text": html}, {"turns": [{"speaker": "a", "text": html}]}]
    rows.append({"id": 1, "speaker": "a", "text": html})
    assert [call.text for call in read(write("a.jsonl", rows))] == [text] * 3


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "start\tend\ttext\n1500\t3000\ta\n4000\t6000\tb\n"),
        ("a.csv", "id,turn,start_ms,end_ms,text\n1,2,4000,6000,b\n1,1,1500,3000,a\n"),
        ("a.csv", 'id,speaker,start,end,text\n1,,"0:01,5",0:03,a\n1,,0:04,0:06,b\n'),
        ("a.csv", "start_time,end_time,text\n1.5,3,a\n4,6,b\n"),
        (
            "a.json",
            [
                {"id": 0, "start": 1.5, "end": 3, "text": "a"},
                {"id": 1, "start": 4, "end": 6, "text": "b"},
            ],
        ),
        (
            "a.json",
            [
                {"start": 1.5, "duration": 1.5, "text": "a"},
                {"start": 4, "duration": 2, "text": "b"},
            ],
        ),
        (
            "a.json",
            {
                "segments": [
                    {"start": 1.5, "end": 3, "text": "a"},
                    {"start": 4, "end": 6, "text": "b"},
                ]
            },
        ),
        (
            "a.jsonl",
            [
                {
                    "turns": [
                        {"speaker": "", "text": "b", "start": 4, "end": 6},
                        {"speaker": "", "text": "a", "start": 1.5, "end": 3},
                    ]
                }
            ],
        ),
        ("a.srt", "1\n00:00:01,500 --> 00:00:03,000\na\n\n2\n00:00:04,000 --> 00:00:06,000\nb\n"),
        ("a.vtt", "0:0:1.500 --> 0:0:3.0\n\na\n\n0:0:4.0 --> 0:0:6.0\n\nb\n"),
        ("a.txt", "[00:01.500 --> 00:03.000]  a\n[00:04.000 --> 00:06.000]  b\n"),
        ("a.ctm", "r A 1.5 1.5 a\nr B 4 2 b\n"),
        ("a.stm", "r 1 A 1.5 3 a\nr 1 B 4 6 b\n"),
        (
            "a.trs",
            '<Trans><Turn startTime="1.5" endTime="3">a</Turn>'
            '<Turn startTime="4" endTime="6">b</Turn></Trans>',
        ),
    ],
)
def test_turns_have_their_times_in_seconds(write, name, content):
    turns = turns_in(write, content, name)
    assert [(turn.text, turn.start, turn.end) for turn in turns] == [("a", 1.5, 3), ("b", 4, 6)]


@pytest.mark.parametrize(
    "times",
    [
        ("2026-03-02T09:14:00Z", "2026-03-02T09:15:00Z"),
        ("02/03/2026 23:59", "03/03/2026 00:00"),
        ("9:14 AM", "9:15 AM"),
        ("1772442840000", "1772442900000"),
    ],
)
def test_clock_times_count_from_the_first_turn(write, times):
    rows = [{"id": 1, "speaker": "a", "timestamp": time, "text": "hi"} for time in times[::-1]]
    assert [turn.start for turn in turns_in(write, rows, "a.csv")] == [0, 60]


def test_the_time_of_a_whole_call_is_metadata(write):
    (call,) = read(write("a.csv", "id,turn,time,text\n1,1,2026-03-02,a\n1,2,2026-03-02,b\n"))
    assert (call.metadata, call.turns[1].start) == ({"time": "2026-03-02"}, None)


def test_highlighted_words_are_read_once_and_a_repeat_twice(write):
    payloads = ["<u>my</u> bag", "my bag", "my <u>bag</u>", "<u>my</u> bag", "my <u>bag</u>"]
    cues = (f"{n}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{t}\n\n" for n, t in enumerate(payloads))
    turns = turns_in(write, "".join(cues), "a.srt")
    assert turns == [Turn("", "my bag", 0, 3), Turn("", "my bag", 3, 5)]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"text": "", "sentences": [{"words": "hi"}]}, "unknown shape"),
        ({"status": "done", "output": [{"w": "hi"}]}, "status, output; convert it"),
        ({"status": "done", "said": "my bag"}, "if 'said' is the whole call"),
        ({"results": [{"alternatives": [{"text": "hi"}]}]}, "lacks 'transcript'"),
        ({"content": "UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQAAAAA="}, "base64"),
        (
            {"vcon": "0.0.1", "dialog": [{"type": "recording", "body": "Ukl"}]},
            "no plain transcript",
        ),
    ],
)
def test_an_unknown_shape_is_refused(write, document, message):
    with pytest.raises(InputError, match=message):
        list(read(write("a.json", document)))


@pytest.mark.parametrize(
    "text",
    [
        "[00:01] Agent: Hello. [01:04] Customer: My bag",
        "(00:01) Agent: Hello. (01:04) Customer: My bag",
        "Agent (00:01): Hello. Customer (01:04): My bag",
        "[1.00s -> 4.20s] Agent: Hello.\n[64.00s -> 65.00s] Customer: My bag",
        "[1.00 - 4.20] Agent: Hello. [64.00 - 65.00] Customer: My bag",
        "Chat Origin: Web\nAgent Ann L\n( 1s ) Agent: Hello.\n( 1m 4s ) Customer: My bag",
    ],
)
def test_stamps_in_one_cell_or_in_seconds(write, text):
    turns = turns_in(write, [{"text": text}], "a.csv")
    found = [(turn.speaker, turn.text, turn.start) for turn in turns]
    assert found == [("Agent", "Hello.", 1), ("Customer", "My bag", 64)]


@pytest.mark.parametrize(
    "speech", ["My train on 02/03/2026 was cancelled", "Customer wants to cancel.\nToo dear."]
)
def test_speech_above_the_first_stamp_stays(write, speech):
    text = f"Billing call\n2 March 2026, 5m 3s\n{speech}\n[00:01] Agent: hi\n[00:04] Customer: yes"
    assert said(turns_in(write, text)) == [("", speech), ("Agent", "hi"), ("Customer", "yes")]


@pytest.mark.parametrize("stamp", ["", "[00:01] "])
def test_a_pasted_message_stays_in_its_turn(write, stamp):
    expected = [("Customer", "I got\n02/03/2026 09:14 Alert: card blocked"), ("Agent", "I see")]
    text = "".join(f"{stamp}{name}: {words}\n" for name, words in expected)
    assert said(turns_in(write, text)) == expected


def test_a_block_of_fields_above_a_dialogue_is_not_speech(write):
    dialogue = "\n\nAgent: hello\nCustomer: my bill"
    fields = "Call ID: 12345\nDate: 2026-03-02\nAgent: Ann Lee\nReason: Billing"
    assert said(turns_in(write, fields + dialogue)) == [("Agent", "hello"), ("Customer", "my bill")]
    opening = "Date: 2026-03-02\nCustomer: I want a refund"
    assert ("Customer", "I want a refund") in said(turns_in(write, opening + dialogue))
    form = "Date: 2026-03-02\nReason: my card\n\nIt was stolen."
    assert "my card" in "".join(turn.text for turn in turns_in(write, form))


def test_a_comment_is_markup_without_any_tag(write):
    assert turns_in(write, "my bill <!-- a note --> is wrong") == [Turn("", "my bill is wrong")]
    assert turns_in(write, "an arrow <!-- and more") == [Turn("", "an arrow <!-- and more")]
