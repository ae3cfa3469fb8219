"""The spellings of a word match, and distinct words do not."""

import pytest

import qindex
from qindex import Call, Settings, Turn
from qindex.text.terms import word_terms
from qindex.text.transcripts import Transcripts


def transcripts_of(*texts):
    return Transcripts.from_turns([Turn("", text)] for text in texts)


def terms_of(text, **settings):
    terms = word_terms(transcripts_of(text), Settings(**settings))
    return [terms.texts[term] for term in terms.layers[0]]


@pytest.mark.parametrize(
    "spellings",
    [
        "élève ELEVE e\u0301le\u0300ve elève",
        "cœur coeur",
        "Straße STRASSE",
        "Łódź lodz",
        "Việt viet",
        "ＳＩＭ２ sim2",
        "ｶｰﾄﾞ カード",
        "ﬁche fiche",
        "İptal iptal IPTAL",
        "Işık ışık IŞIK isik",
        "كَتَبَ كتب كـتـب",
        "أحمد احمد إحمد",
        "مكتبة مكتبه",
        "٤٢ 42",
        "שָׁלוֹם שלום",
        "οδός ΟΔΟΣ",
        "ещё еще",
    ],
)
def test_spellings_share_a_term(spellings):
    terms = terms_of(spellings)
    assert terms == terms[:1] * len(spellings.split())


@pytest.mark.parametrize(
    "words", ["कम काम कमी", "カート カード", "ﾊﾝ ﾊﾞﾝ ﾊﾟﾝ", "か が", "мой мои", "ไม่ ไม้", "각 가"]
)
def test_marks_that_make_a_letter_are_kept(words):
    assert len(set(terms_of(words))) == len(words.split())


def test_classes_and_exclusions_match_any_spelling():
    terms = terms_of(
        "Opera, gare de l'est, ÉTÉ", classes={"s": ("Opéra", "gare de l’Èst")}, exclude=("ete",)
    )
    assert list(filter(None, terms)) == ["<s>", "<s>"]


def test_a_term_is_shown_in_its_commonest_spelling():
    calls = transcripts_of("arrêt arrêt arret a a à", "prévu prevu")
    assert calls.spellings.spell("a arret prevu other") == "a arrêt prévu other"


def test_copies_in_another_spelling_have_one_digest():
    first, second, other = transcripts_of("où est l'arrêt", "OU EST L'ARRET", "ou").digests
    assert first == second != other


def test_a_query_without_accents_finds_the_call():
    texts = {"billing": "facturación errónea", "cancel": "cancelación de mi línea"}
    index = qindex.build([Call(theme, theme, [Turn("", text)]) for theme, text in texts.items()])
    assert [r.label for r in index.query(["facturacion erronea", "LINEA"])] == list(texts)


def french_calls():
    texts = {"trajet": "itinéraire à changer", "objet": "téléphone oublié"}
    calls = [
        Call(f"{theme}{number}", theme, [Turn("", f"{text} n{number}")])
        for theme, text in texts.items()
        for number in range(4)
    ]
    return [*calls, Call("plain", "trajet", [Turn("", "itineraire a changer")])]


def test_results_show_the_query_as_it_was_written():
    index = qindex.build(french_calls())
    accented, plain = index.query(["téléphone grève", "telephone greve"], explain=True)
    assert (accented.unusual_words, plain.unusual_words) == (["grève"], ["greve"])
    assert accented.explanation.words[0].word == "téléphone"
    assert plain.explanation.words[0].word == "telephone"


@pytest.mark.parametrize("is_sharded", [False, True])
def test_info_shows_stored_spellings_until_they_are_erased(tmp_path, is_sharded):
    if is_sharded:
        index = qindex.build_sharded(french_calls(), tmp_path / "calls.h5", shard_calls=3)
    else:
        index = qindex.build(french_calls())
    assert {"itinéraire", "à"} <= set(index.info().themes["trajet"].words)
    index.remove([f"trajet{number}" for number in range(4)])
    assert {"itineraire", "a"} <= set(index.info().themes["trajet"].words)
