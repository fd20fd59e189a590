"""Cutting text into the sentences and words that a tagger reads."""

from .marks import SCRIPTS_WITHOUT_SPACES
from .sentences import sentences
from .words import splitter

Span = tuple[int, int]  # of characters, without the end

# As CoNLL-2003 has them, since a published tagger has learnt nothing about the rest of a word such as "M." or "4-55".
_LETTER = rf"[^\s\p{{P}}\p{{S}}{SCRIPTS_WITHOUT_SPACES}]"
WORDS = splitter(
    rf"(?:\p{{Lu}}\.)+(?!{_LETTER})|\A\d+\.(?=\s)"  # initials, and a list's number
    r"|(?:[\p{Katakana}ー]\p{M}*)+|[A-Za-z]+(?=n['’]t\b)|(?:n['’]t|['’](?:s|re|ve|ll|d|m))\b"
    rf"|{_LETTER}+(?:(?:[-@&]|\.(?!\p{{Lu}}\p{{Ll}})|(?<=O)['’]){_LETTER}+)*|\S[\p{{M}}\x{{200d}}]*"
)
PLAIN_WORDS = splitter()  # as models of words have them
LONG = 600  # characters; taggers are trained on sentences, and do worse on a whole document


def stretches(text: str) -> list[Span]:
    """The parts of a text that are tagged apart."""
    spans, end = list[Span](), 0
    for sentence in map(str.strip, sentences(text)) if len(text) > LONG else ():
        start = text.index(sentence, end)
        spans.append((start, end := start + len(sentence)))
    return spans or [(0, len(text))]
