"""The parts of a text that a translation must carry as they are: placeholders, tags, addresses and emoji."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from .patterns import Pattern
from .unseen import INVISIBLE

SCRIPTS_WITHOUT_SPACES = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_UNBRACED = r"(?:(?!\n\n|</p>)[^{}])"  # within a paragraph
_BRACES = rf"\{{(?:{_UNBRACED}++|\{{(?:{_UNBRACED}++|\{{(?:{_UNBRACED}++|\{{{_UNBRACED}*+\}})*+\}})*+\}})*+\}}"
_PRINTF = r"[-+#0]*+(?:,(?=[d.\d]))?(?:\d++|\*)?(?:\.(?:\d++|\*))?(?:hh?|ll?|z)?[sdifuxXoeEgGcpr@]"
_NOT_IN_URL = r"\s<>\"()\\|`\u3000-\u303f\uff00-\uffef\p{Extended_Pictographic}"
_RUNS_ON = rf"{SCRIPTS_WITHOUT_SPACES}\p{{Hangul}}"  # words that may follow an address with no space
_URL_REST = rf"(?:[^{_NOT_IN_URL}{_RUNS_ON}]|(?<=[/=])[{_RUNS_ON}]++|\([^{_NOT_IN_URL}]*+\))+(?<![.,;:!?'’“”„«»\]])"
_NAME = r"[\p{Latin}\d_-]"
FRONT_MATTER = r"\A(?P<rule>---|\+\+\+)\n(?:\w++ ?[:=]|#).*?\n(?P=rule)(?=\n)"
_QUOTE = "&(?:quot|[blr]dquo|[lr]aquo);"
_LINK_ADDRESS = r"(?:[^][()\s]|\([^()\s]*+\))++"
_LINKED = rf"""\](?:\({_LINK_ADDRESS}(?: "[^"\n]*+")?\)|\[(?:[\w.-]*+|[^][\p{{Lu}}\n]++)\])"""  # a link's end
_UNTRANSLATED = r"""(?!html|body)(?=[^<>]*\stranslat(?:e=["']?no|able=["']false)\b[^<>]*+(?<!/)>)[\w:.-]++"""
_VERBATIM = "script|style|code|pre|textarea"  # in HTML; XML's <Style> is another element
# In many languages brackets set off a title, so a name that is not ASCII must plainly be that of an element.
_IS_TAG = r"(?=/|[A-Za-z\d]|[^<>]*[=/]|(?P<odd>[\w:.-]++)>(?:\s*+<|.{0,5000}?</(?P=odd)>))"
_INNER_END = r"\\?/"
_SAME = r"(?P=element)(?![\w:.-])[^<>]*+(?<!/)>"  # the rest of a tag, with the name that was just matched


def _content(depth: int, end: str = "/") -> str:
    """Of an element, which may hold others of its name. In a script, their ends are escaped."""
    inner = rf"|<{_SAME}{_content(depth - 1, _INNER_END)}<{_INNER_END}{_SAME}" if depth else ""
    return rf"(?:[^<]++|<(?!(?:{end})?{_SAME}){inner})*+"


_KINDS = {
    # What is no part of any sentence: in XML and HTML, in Markdown, and in WebVTT.
    "block": r"<\?[^<>]*\?>|<!(?i:doctype)[^<>[]*+(?:\[.*?\]\s*+)?>|<!\[CDATA\[|\]\]>"
    rf"|{FRONT_MATTER}"
    r"|(?<![^\n]) *+(?P<fence>`{3,}+|~{3,}+)[^`~\n]*+(?:(?=\n).*?\n *+(?P=fence)|$)"
    r"|\[![A-Z]++\]|(?<![^\n])\[\^[\w-]++\]:"
    r"|\AWEBVTT[^\n]*+(?:\n[A-Za-z][\w-]*+[:=][^\n]*+)*+"
    r"|(?<=\n\n)(?:NOTE(?=\s)|(?:STYLE\n::|REGION\n\w++:).*?(?=\n\n|$)|[^\n]++(?=\n[\d:.]++ --> ))",
    "code": rf"<!--.{{0,5000}}?-->|<%(?:(?!<%)[^\n])*?%>|\$\$(?=[^$]*[=\\^_])(?:(?!\n\n)[^$])++\$\$"
    rf"|(?=<(?P<element>{_VERBATIM}|{_VERBATIM.upper()}|(?i:{_UNTRANSLATED})))<{_SAME}{_content(6)}</{_SAME}"
    r"|(?<!`)(?:``[^`\n][^\n]{0,200}?``|`(?=[^`\s])(?:'[^`'\n]*+'|(?!' )[^`\n]){1,200}+`)"
    r"|\b[A-Z]:\\[^\s<>\"|]*(?<![.,;:!?)])",
    "tag": rf"<{_IS_TAG}/?(?P<name>[^\W\d][\w:.-]*+|\d++)(?:=[^\s<>]++)?"
    r"""(?:\s(?:"[^"]*+"|'[^']*+'|(?!\n\n)[^<>"']){0,2000}+)?/?>"""
    r"|<\d++:[\d:.]++>",
    # Phrase's pairs, as in {1>these<1}; quotes that are entities; and Markdown's: a link or an image, and emphasis.
    "open": r"\{(?P<phrase>[\w^]{1,4})>(?=[^\n]{0,2000}?<(?P=phrase)\})"
    rf"|(?<![^\s>(;]){_QUOTE}(?=[^\s.,;:!?)])|!?\[(?=(?:!\[[^][\n]*+{_LINKED}|[^][\n])*+{_LINKED})"
    r"|(?<![\w*](?<!(?<![\w*])\*\*))(?P<stress>\*\*?|~~|__?(?!\S{0,80}[@.]\w))"
    r"(?=\*?[^\s*](?:(?!(?P=stress))[^\n]){0,500}+(?<=\S)(?P=stress)(?![^\W_]))",
    "close": rf"(?<=\S){_QUOTE}|<[\w^]{{1,4}}\}}|{_LINKED}|(?<=\S)(?:\*(?=\*\*)|\*\*?|~~|__?)(?![^\W_])",
    "break": r"[\t\n|]|\\[Nnrt|]|\\(?=\n|$)",
    "address": r"<(?:https?://|[\w.+-]++@)[^\s<>]++>"
    rf"|(?:(?:https?|ftp|file)://|mailto:|\bwww\.){_URL_REST}"
    rf"|(?<!{_NAME})(?:{_NAME}|[.+]){{1,64}}+@{_NAME}++(?:\.{_NAME}++)++"
    rf"|(?<!{_NAME})(?:{_NAME}{{1,63}}+\.){{1,5}}(?:com|org|net|edu|gov|io|eu|de|fr|uk)\b(?:/{_URL_REST})?",
    "percentage": r"(?<=\d)%(?=-?\p{L}\p{L})",  # as in 50%ig: it is text
    "named": r"%(?:\d++\$)?#@\w++@|\$\([A-Z_]++\)|\B@[a-z:]++/\w++|\[\^[\w-]++\]"  # Xcode's, Android's, and a footnote
    r"|\$t\([^()\n]*+\)|\B\$(?:[A-Za-z_]\w++(?:\$\B)?|\d\b(?![.,]\d))|(?<!\S):[a-z_]\w++:?"
    rf"|%[A-Za-z_]\w++%(?!\w)|%(?:\d++\$|\(\w++\)|<\w++>){_PRINTF}|%\d\d?![\w.#*-]++!|%%"
    r"|&(?!(?<=\w&)apos;\w)[#\w][\w.-]{1,40};",
    "unnumbered": rf"%(?:{_PRINTF}|[A-Za-z])[A-Za-z\d_]*+|\{{(?:[:!\\][^{{}}]*+)?\}}",
    "numbered": rf"%\d\d?(?!\d)|[$%#]?{_BRACES}",
    "emoji": r"(?:(?=[\p{Extended_Pictographic}\p{Regional_Indicator}♪♫]|[#*\d]\ufe0f?\u20e3)\X)++",
}
MARK = Pattern("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items()), re.DOTALL)
HINT = Pattern(
    r"[%{<@&$`|*_~\]\\\t\n©®\u203c-\u2fff\u3030-\u303d\u3297-\u3299\U0001f000-\U0001ffff]|[.:][\w/]|\AWEBVTT"
)
BLOCK_TAGS = Pattern(
    "(?i)br|hr|p|div|li|[uod]l|d[dt]|h[1-6]|t[dhr]|table|t?body|t?head|html|title|option|blockquote|main|nav|header"
    "|footer|section|article|aside|figure|(fig)?caption|details|summary|form|fieldset|legend|select"
)
STYLES = Pattern("[abiu]|em|strong|span|font")  # alone, one of these has its partner on another line
GLUE = "", ".", ":", ",", "/", "-"
LETTER = Pattern(r"[^\W\d_]")
SPACED_LETTER = Pattern(rf"[^\W{SCRIPTS_WITHOUT_SPACES}]")
# A word, a sign, or a character of a script without spaces.
_LETTERS = rf"[^\W_{SCRIPTS_WITHOUT_SPACES}]+"
UNIT = Pattern(rf"{_LETTERS}(?:(?:_|{INVISIBLE})+{_LETTERS})*|(?!{INVISIBLE})\S")

# An "ordered" mark may not pass another: a lone tag, or a placeholder that takes its argument by its place.
Kind = Literal["value", "ordered", "emoji", "term", "open", "close", "break"]
KIND_OF: dict[str, Kind] = {
    "block": "break", "break": "break", "unnumbered": "ordered", "emoji": "emoji", "tag": "ordered", "open": "open",
    "close": "close",
}  # fmt: skip


class Mark(NamedTuple):
    start: int
    end: int
    text: str  # as the translation is to have it
    kind: Kind
    partner: tuple[int, int] = (-1, -1)  # the span of the other tag of a pair

    @property
    def is_paired(self) -> bool:
        return self.kind in ("open", "close")


def find_marks(text: str) -> list[Mark]:
    """In order. Values with no space between them are one mark, and so is a pair of tags with no words inside."""
    if not HINT.search(text):
        return []
    marks, opened, passed, worded = list[Mark](), list[tuple[str, int]](), 0, 0

    def join_from(first: int) -> None:
        start, end, ordered = marks[first].start, marks[-1].end, any(x.kind == "ordered" for x in marks[first:])
        marks[first:] = [Mark(start, end, text[start:end], "ordered" if ordered else "value")]

    for mark, name in _matches(text):
        names = [each for each, _ in opened[-32:]][::-1]
        if mark.kind == "close" and mark.text[0] in "*_~" and name not in names:
            continue  # a footnote's star, or the like
        if mark.kind == "break" or LETTER.search(text, passed, mark.start):
            worded = len(marks)  # the marks from here on have no words between them
        marks.append(mark._replace(kind="ordered") if name and not STYLES.fullmatch(name) else mark)
        passed = mark.end
        if mark.kind == "open":
            opened.append((name, len(marks) - 1))
        elif mark.kind == "close" and name in names:
            first = opened[depth := -1 - names.index(name)][1]
            del opened[depth:]
            marks[first] = marks[first]._replace(kind="open", partner=mark[:2])
            marks[-1] = mark._replace(partner=marks[first][:2])
            if first >= worded and marks[worded].kind != "break":
                join_from(first)
        elif len(marks) > 1 and text[marks[-2].end : mark.start] in GLUE and all(map(_is_placeholder, marks[-2:])):
            join_from(len(marks) - 2)
    return marks


def _is_placeholder(mark: Mark) -> bool:
    return mark.kind in ("value", "ordered") and "<" not in mark.text[:1]


def _matches(text: str) -> Iterator[tuple[Mark, str]]:
    """Each with its name, if it is a tag that may have a partner."""
    for match in MARK.finditer(text):
        kind, name = KIND_OF.get(match.lastgroup, "value"), match["name"] or ""
        if kind in ("open", "close"):
            name = "[]" if match[0][-1] in "[])" else "&" if match[0][0] == "&" else match[0].strip("{<>}")
        elif BLOCK_TAGS.fullmatch(name):
            kind = "break"
        elif name and not match[0].endswith("/>"):
            kind = "close" if match[0][1] == "/" else "open"
        if match.lastgroup != "percentage" and (match[0][0] != "&" or spelt_out(match[0]) == match[0]):
            yield Mark(match.start(), match.end(), match[0], kind), name.lower() * (kind in ("open", "close"))


def spelt_out(text: str) -> str:
    """With the entities of letters, apostrophes and unseen characters, such as &uuml; and &nbsp;, as those."""

    def sign(match: re.Match[str]) -> str:
        from html import unescape

        return found if (found := unescape(match[0])).isalpha() or found in "'’\xa0\xad" else match[0]

    return re.sub(r"&(?!apos;)#?\w{2,9};|(?<=\w)&apos;(?=\w)", sign, text) if "&" in text else text


def without_marks(text: str) -> str:
    """Breaks and entities stay, since they may stand for words."""
    for mark in reversed(find_marks(text)):
        if mark.kind != "break" and mark.text[0] != "&":
            before, after = text[: mark.start], text[mark.end :]
            text = (before.removesuffix(" ") if not after[:1].isalnum() else before) + after
    return text
