"""What the headers of parallel text are made of, as patterns for a folded name, and the languages that they name."""

import re

from .table_formats import fold

SOURCE = "source|src|original|input|from|quelle|ausgangstext"
TARGET = "target|tgt|trg|translation|translated|output|reference|ziel|zieltext|übersetzung|traduction"
FILLER = r"text|terms?|sentences?|segment|phrase|language|lang|column|col|\d++"
NAMES = {
    "arabic": "ar", "bengali": "bn", "bulgarian": "bg", "catalan": "ca", "chinese": "zh", "croatian": "hr",
    "czech": "cs", "danish": "da", "dutch": "nl", "english": "en", "estonian": "et", "finnish": "fi", "french": "fr",
    "german": "de", "greek": "el", "hebrew": "he", "hindi": "hi", "hungarian": "hu", "icelandic": "is",
    "indonesian": "id", "irish": "ga", "italian": "it", "japanese": "ja", "korean": "ko", "latin": "la",
    "latvian": "lv", "lithuanian": "lt", "malay": "ms", "norwegian": "no", "persian": "fa", "polish": "pl",
    "portuguese": "pt", "romanian": "ro", "russian": "ru", "serbian": "sr", "slovak": "sk", "slovenian": "sl",
    "spanish": "es", "swahili": "sw", "swedish": "sv", "tamil": "ta", "thai": "th", "turkish": "tr", "ukrainian": "uk",
    "urdu": "ur", "vietnamese": "vi", "welsh": "cy", "deutsch": "de", "englisch": "en", "französisch": "fr",
    "spanisch": "es", "français": "fr", "anglais": "en", "allemand": "de", "español": "es", "inglés": "en",
    "italiano": "it", "português": "pt", "nederlands": "nl", "polski": "pl", "русский": "ru", "中文": "zh",
    "日本語": "ja", "英語": "en", "한국어": "ko",
}  # fmt: skip
CODE = (
    "af|am|ar|az|be|bg|bn|bs|ca|cs|cy|da|de|el|en|eo|es|et|eu|fa|fi|fr|ga|gl|gu|ha|he|hi|hr|hu|hy|id|ig|is|"
    "it|ja|ka|kk|km|kn|ko|la|lt|lv|mk|ml|mn|mr|ms|mt|my|nb|ne|nl|nn|no|pa|pl|ps|pt|ro|ru|si|sk|sl|so|sq|sr|"
    "sv|sw|ta|te|th|tl|tr|uk|ur|uz|vi|xh|yo|zh|zu|ara|ces|deu|eng|fra|fre|ger|hin|ita|jpn|kor|nld|pol|por|"
    "rus|spa|swe|tur|ukr|zho"
)
REGION = r"(-(hans|hant|latn|cyrl))?(-([a-z]{2}|\d{3}))?"
WORD = f"({SOURCE}|{TARGET}|{FILLER}|{'|'.join(NAMES)})"
HEADING = rf"(?=\D)({WORD}[-. ]*)*({WORD}|({CODE}){REGION})([-. ]*{WORD})*(-?\(.*\))?"


def language_code(name: str | None) -> str | None:
    """Of a column's name or a file's suffix, such as `en-GB`, `Term DE`, `German` or `English term (UK)`."""
    last = fold(name or "").rpartition(".")[2]
    words = re.findall(r"\w+", last) if re.fullmatch(HEADING, last) else []
    rest = "-".join(word for word in words if not re.fullmatch(WORD, word))
    for code in last, rest if rest not in ("id", "no", "uk") else "":  # as in `Segment no` and `Source (UK)`
        if re.fullmatch(rf"(?=\w\w\b)({CODE}){REGION}", code) and NAMES.keys().isdisjoint(words):
            return code
    return next((NAMES[word] for word in words if word in NAMES), None)


def side_of(name: str) -> str | None:
    """Whether a folded name, such as `german-source`, is that of a "source" or a "target"."""
    words = re.findall(r"\w+", name)[::-1] if re.fullmatch(HEADING, name) else [name]
    sides = {"source": SOURCE, "target": TARGET}
    return next((side for word in words for side, pattern in sides.items() if re.match(pattern, word)), None)
