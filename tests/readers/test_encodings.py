import pytest

from qindex.errors import InputError
from qindex.readers import read

FRENCH = "Ma carte a été volée à la gare, c’est 5 €"


@pytest.mark.parametrize(
    ("text", "encoding", "name"),
    [
        (FRENCH, "cp1252", "Windows-1252"),
        (FRENCH, "utf-16-le", "utf-16-le"),
        ("it was £5 and I can’t pay", "cp1252", "Windows-1252"),
        ("Здравствуйте, я потерял карту", "cp1251", "Windows-1251"),
    ],
)
def test_each_file_is_read_in_its_own_encoding(write, text, encoding, name):
    write("calls/a.csv", f"id;text\n1;{text}\n".encode(encoding))
    write("calls/b.txt", FRENCH)
    reading = read("calls")
    assert [call.text for call in reading] == [text, FRENCH]
    (remark,) = reading.remarks()
    assert remark.startswith(f"Files read as {name}: 1 (")


def test_a_named_encoding_leaves_unicode_files_alone(write):
    write("calls/a.txt", "volée à la gare".encode("cp850"))
    write("calls/b.txt", "volée à la gare")
    assert {call.text for call in read("calls", encoding="cp850")} == {"volée à la gare"}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_be_far_down(write, encoding):
    rows = "Bonjour madame je vous appelle pour une facture que je ne comprends pas\n" * 4000
    *_, last = read(write("a.csv", f'text\n{rows}"{FRENCH}"\n'.encode(encoding)))
    assert last.text == FRENCH


def test_a_binary_file_is_refused(write):
    with pytest.raises(InputError, match="is not a text file"):
        list(read(write("a.txt", b"PK\x03\x04" + bytes(range(256)))))


@pytest.mark.parametrize("stray", ["déjà".encode("cp1252"), "é".encode()[:1]])
def test_a_stray_byte_does_not_turn_utf8_into_a_code_page(write, stray):
    content = f"text\n{FRENCH.replace(',', '')}\n".encode() * 3 + stray + b"\n"
    with pytest.raises(InputError, match="is not utf-8 text near"):
        list(read(write("a.csv", content)))
