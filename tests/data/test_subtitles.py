import random

import pytest

from loomlet.data.subtitles import in_whole_sentences

CUE = "1\n00:00:01,000 --> 00:00:02,000\n"


def seen(subtitles):
    given = []
    in_whole_sentences(subtitles, lambda text: given.append(text) or text)
    return given[0]


@pytest.mark.parametrize(
    ("cue", "whole"),
    [
        ("Ein Hund läuft\nüber die Wiese.", "Ein Hund läuft über die Wiese."),
        ("Er sagt, \nes sind\n3 Hunde.", "Er sagt, es sind 3 Hunde."),
        ("<i>Ein großer</i>\n<i>Hund.</i>", "<i>Ein großer Hund.</i>"),
        ("{\\i1}Ein großer{\\i0}\n{\\i1}Hund.{\\i0}", "{\\i1}Ein großer Hund.{\\i0}"),
        ("{\\an8}- Ein großer\n<b>Hund!</b>", "{\\an8}- Ein großer <b>Hund!</b>"),
        ("Er lebt in den\nUSA.", "Er lebt in den USA."),
        ("Sie sagte,\n„Komm mit.“", "Sie sagte, „Komm mit.“"),
    ],
)
def test_a_wrapped_sentence_is_read_whole(cue, whole):
    assert seen(f"{CUE}{cue}\n") == f"{CUE}{whole}\n"


@pytest.mark.parametrize(
    "cue",
    [
        "Ja.\nNein.",
        "- Ja\n- Nein.",
        "Ja\nMANN 2 (leise): Nein.",
        "Ja\n<v Anna>Nein.",
        "<c.yellow>Ja</c>\n<c.cyan>Nein.</c>",
        "♪ Ein Mann spielt\nEine Frau singt ♪",
        "TÜR KNALLT\nHallo.",
        "はい\nいいえ.",
        f"Ja\n{CUE}Nein.",
        "Ja\n\nNOTE eins\nzwei",
    ],
)
def test_other_lines_stay_apart(cue):
    assert seen(CUE + cue) == CUE + cue


def test_lines_come_back_evenly_and_never_break_in_a_tag():
    def translated(new):
        return in_whole_sentences(f"{CUE}a\nb\n", lambda text: text.replace("a b", new)).removeprefix(CUE)

    assert translated('<font color="red">one two</font> three four') == '<font color="red">one two</font>\nthree four\n'
    assert translated("犬が走る") == "犬が走る\n"


def test_any_file_keeps_its_words_and_gains_no_blank_line():
    rng = random.Random(0)
    for _ in range(500):
        text = "".join(rng.choices([CUE, "\n", "\n", " ", "Hund", "läuft,", "- ", "<b>", "7", "."], k=20))
        same = in_whole_sentences(text, str)
        assert same.split() == text.split()
        assert sum(not line.strip() for line in same.split("\n")) == sum(not line.strip() for line in text.split("\n"))
