import random

import pytest

from loomlet import LoomletError
from loomlet.data.glossary import Glossary
from loomlet.data.markdown import markdown_parts
from loomlet.data.marks import find_marks
from loomlet.data.segments import Line
from loomlet.data.wrapping import unwrapped


@pytest.mark.parametrize(
    "mark",
    [
        *["%s", "%1$s", "%.2f", "%(name)s", "%count%", "%1", "%@", "%s%d", "$user", "${a.b}", "&amp;"],
        *["{name}", "{}", "{0:>5}", "{{ user.name }}", "{% if x %}", "{n, plural, one {# item} other {# items}}"],
        *['<img src="a>b.png"/>', "<b>{{user.name}}</b>", "<code>a b</code>", "<!-- a note -->", "`make test`"],
        *["https://example.org/a_(b)?c=1&d=%20", "www.example.org", "example.com/help", "jo.ann+x@mail.example.org"],
        *["%02d:%02d", "%n", "%L1", "%,d", "%Y-%m", "%username", "{a}.{b}", "`--force`", r"C:\new\table"],
        *[
            "%#@dogs@",
            "%1$#@dogs@",
            "$(PRODUCT_NAME)",
            "@string/a_dog",
            "{x>0}",
        ],
        *[
            "<jo@example.org>",
            "<https://example.org/>",
            "`f('a' + b)`",
            "``a ` b``",
            "&apos;",
            "&#9;",
            "&firm.name;",
            "[^1]",
            '<i translate="no">Rex</i>',
        ],
        *["$1", "$COUNT$", "$t(a.b)", "<%= a %>", "%<count>d", "%1!d!", "$$a = b$$", "<Größe/>", "<CODE>a b</CODE>"],
        *[
            '<my-b translate="no">a</my-b>',
            '<p translate="no">a <p>b <p/></p> c</p>',
            r"<script>'<script><\/script>' a</script>",
        ],
        r"<script>a = '<\/script>'</script>",
        *["👍🏽", "👨‍👩‍👧", "🇩🇪", "❤️", "1️⃣", "™"],
    ],
)
def test_a_mark_is_found_whole(mark):
    for text in f"Ein {mark} läuft", f"Siehe ({mark}).", f"Siehe {mark}, bitte", f"Siehe {mark}.":
        assert [each.text for each in find_marks(text)] == [mark]


@pytest.mark.parametrize(
    "text",
    [
        "50 % de",
        "50% des",
        "eine 50%ige Chance",
        "a < b und c > d",
        "5 $",
        "z.B. AT&T",
        "<3",
        "Lehrer*innen",
        "im Park.*",
        "4*-Hotel",
        "2 * 3 * 4",
        "ein_name_hier",
        "[sic] (so)",
        "$1.50 oder $20",
        "$$ bis $$$",
        "<기생충>은 <<Привет мой друг>>",
    ],
)
def test_text_that_holds_no_mark(text):
    assert find_marks(text) == []


def test_emphasis_nests_and_cuts_no_address():
    assert [x.text for x in find_marks("Ein **Hund mit _rotem_** Ball")] == ["**", "_", "_", "**"]
    assert [x.kind for x in find_marks("Ein &bdquo;Hund&ldquo;, 5&quot; hoch")] == ["open", "close", "ordered"]
    assert [x.text for x in find_marks("An _jo@example.org_ bitte")] == ["_jo@example.org_"]


def sentences(text, language="de"):
    return [segment.text for segment in Line(text).sentences(language)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  Er kam am 3. Oktober. Dr. Roth ging. ", ["Er kam am 3. Oktober.", "Dr. Roth ging."]),
        ("<p><i>Er kam.</i> Sie <b>ging.</b></p> 👍", ["Er kam.", "Sie <b>ging.</b>"]),
        ("<b>Er</b> kam. <a>Sie</a> las {{ a.B }} vor.", ["<b>Er</b> kam.", "<a>Sie</a> las {{ a.B }} vor."]),
        ("Nutze ASP.NET mit max. %d Dateien.", ["Nutze ASP.NET mit max. %d Dateien."]),
        ("<i>Er kam, <name>", ["Er kam, <name>"]),
        ("2. Ein Ding|Zwei Dinge\tDrei<br>Vier\\nFünf", ["Ein Ding", "Zwei Dinge", "Drei", "Vier", "Fünf"]),
        ("<x/>Er kam.<y/> {icon}Sie ging<z/>", ["Er kam.", "Sie ging"]),
        ('<img src="a"> Er kam.|{\\an8}ja', ["Er kam.", "ja"]),
        ("<x/> kam zu <y/>|%dGB frei|<x/>s Hund", ["<x/> kam zu <y/>", "%dGB frei", "<x/>s Hund"]),
        ("Ein { hier\n\nund } da <b ist\n\nmehr > als", ["Ein { hier", "und } da <b ist", "mehr > als"]),
        ("<![CDATA[Er kam.]]>\n  ~~~\n  make it\n  ~~~\nSie ging.", ["Er kam.", "Sie ging."]),
        ("<item>Hund</item><item>rote <b>Katze</b><i>n</i></item>", ["Hund", "rote <b>Katze</b><i>n</i>"]),
        ('<nav><a href="a">Start</a> <a href="b">Ende</a></nav>', ["Start", "Ende"]),
        (
            "<inline:1>Er</inline:1><inline:2> kam</inline:2> her",
            ["<inline:1>Er</inline:1><inline:2> kam</inline:2> her"],
        ),
        ('<html translate="no"><p>Er kam.</p><s translatable="false">Sie</s></html>', ["Er kam."]),
        ("Ein <a>roter</a> <a>Ball</a> rollt.", ["Ein <a>roter</a> <a>Ball</a> rollt."]),
        ("[Musik][Er singt]\n[Rat]: Hund/Katze", ["[Musik][Er singt]", "[Rat]: Hund/Katze"]),
        ("&nbsp;Er kam.&nbsp;&quot;Sie ging.&quot; Es schneit.", ["Er kam.", "Sie ging.", "Es schneit."]),
        ('<!DOCTYPE r [\n<!ENTITY a "Hund">\n]>Er kam.', ["Er kam."]),
        ("{b>Er kam.<b} Sie {1>ging<1} fort.", ["Er kam.", "Sie {1>ging<1} fort."]),
        ("> > - Eins\n> [!NOTE]\n+ Zwei.[^1] Drei\n[^1]: Vier", ["Eins", "Zwei.", "Drei", "Vier"]),
        ('[![Hund](a.png "Rex")][b] ![](c.png)\n````\n```\nCode\n```\n````\n***Ende***', ["Hund", "Ende"]),
        ("-Er kam.\n♪ Sie singt ♪\n[Hund bellt]", ["Er kam.", "Sie singt", "Hund bellt"]),
        ("WEBVTT\nKind: captions\n\nREGION\nid:oben\n\nEr kam.<00:01.500>", ["Er kam."]),
        (
            "b) Eins\nII. Zwei\n(iv) Drei\na.\tVier\n● Fünf\n\uf0b7\tSechs\n>Sieben\n- [X] Acht",
            ["Eins", "Zwei", "Drei", "Vier", "Fünf", "Sechs", "Sieben", "Acht"],
        ),
        ("A. Roth kam.\\\nEins \\| Zwei", ["A. Roth kam.", "Eins", "Zwei"]),
        ("[Eins](a_(b))\n__Zwei__\n~~Drei~~\n:count", ["Eins", "Zwei", "Drei"]),
        ("<r><Über>Eins</Über> <text>Zwei</text><bild/><text>Drei</text></r>", ["Eins", "Zwei", "Drei"]),
        ("<kbd>Alt</kbd> <kbd>Tab</kbd> drücken", ["<kbd>Alt</kbd> <kbd>Tab</kbd> drücken"]),
        ("b) Eins", ["Eins"]),
        ("<i>- Eins</i>", ["Eins"]),
        ("<Style>Eins</Style>", ["Eins"]),
        ("<cite>Er</cite> <em>kam</em>", ["<cite>Er</cite> <em>kam</em>"]),
        ("3. Oktober ist frei.", ["3. Oktober ist frei."]),
        *[(text, []) for text in ["", " ", "1.", ". . .", "%s: {a}", "00:01:02,000 --> 00:01:04,500 align:start"]],
    ],
)
def test_sentences(text, expected):
    assert sentences(text) == expected


def test_what_the_model_reads():
    for text, expected in {
        "Gr&ouml;&szlig;e don&#39;t &lt; 5": ["Größe don't ", " 5"],
        "请访问https://example.com/中文获取": ["请访问", ""],
        "Ein&nbsp;Hund": ["Ein\xa0Hund"],
        "请访问https://example.com获取": ["请访问", "获取"],
    }.items():
        assert [segment.texts for segment in Line(text).sentences(None)] == [expected]


def test_sentences_cover_every_word_in_order():
    rng = random.Random(0)
    parts = [
        "Wort",
        " ",
        " ",
        ". ",
        "!",
        "<b>",
        "</b>",
        "<i>",
        "</i>",
        "<br>",
        "%s",
        "{",
        "}",
        "😀",
        '"',
        "\n",
        "。",
        "語",
    ]
    for _ in range(1500):
        line = Line("".join(rng.choices(parts, k=rng.randint(1, 14))))
        edges = [
            0,
            *(edge for segment in line.sentences(None) for edge in (segment.start, segment.end)),
            len(line.text),
        ]
        assert edges == sorted(edges)
        assert not any(mark.start < edge < mark.end for mark in line.marks for edge in edges)
        assert "Wort" not in "".join(line.shape[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))


def terms(text, entries):
    return [(text[x.start : x.end], x.text) for x in sorted(Glossary(entries.items()).terms(text, find_marks(text)))]


def test_terms_are_whole_words_the_longest_first_and_outside_marks():
    entries = {"Hund": "hound", "der Hund": "it", "Hund im Park": "park dog", "name": "Name", "犬": "inu"}
    assert terms("Sieh, der Hund im  Park, Hunde und {name}: HUND", entries) == [
        ("Hund im  Park", "park dog"),
        ("HUND", "hound"),
    ]
    assert terms("Bei Booking.com und Acme™ Cloud", {"Booking.com": "B", "Acme™ Cloud": "A"}) == [
        ("Booking.com", "B"),
        ("Acme™ Cloud", "A"),
    ]
    assert terms("&bdquo;T&uuml;r&ldquo;, _Hund_, A&nbsp;&amp; B‑C", {"Tür": "1", "Hund": "2", "A & B-C": "3"}) == [
        ("T&uuml;r", "1"),
        ("Hund", "2"),
        ("A&nbsp;&amp; B‑C", "3"),
    ]
    assert terms("İlaç, Işık, ilaç", {"ilaç": "1", "ışık": "2"}) == [("İlaç", "1"), ("Işık", "2"), ("ilaç", "1")]
    assert terms("Der Hund, ein hund und 小犬だ", entries) == [("Der Hund", "it"), ("犬", "inu")]


@pytest.mark.parametrize(
    "content",
    [
        "Tür,gate\n".encode(),
        "Term;Translation;Note\r\nTür;gate;big\r\nTor;;\r\n".encode("cp1252"),
        "note\tEN\tde-DE\nbig\tgate\tTür\n".encode("utf-16"),
        "\ufeffsource,target\n Tür , gate \n".encode(),
        "English (UK),French,German term\ngate,porte,Tür\n".encode(),
        "Term,Translation,German sentence,English sentence\nTür,gate,Die Tür.,The gate.\n".encode(),
        "Domain,Source term,Target term\nHouse,Tür,gate\n".encode(),
        "Term EN,Definition,Term DE\ngate,A way in,Tür\n".encode(),
        "Term,Definition,English\nTür,A way in,gate\n".encode(),
        "Source (en-US),Target (de-DE)\ngate,Tür\n".encode(),
        "Begriff,Übersetzung,Quelle\nTür,gate,Duden\n".encode(),
        "Deutsch;Wortart;Englisch\nTür;Nomen;gate\n".encode(),
    ],
)
def test_glossaries_as_they_are_saved(tmp_path, content):
    (tmp_path / "terms.csv").write_bytes(content)
    assert list(Glossary.read([tmp_path / "terms.csv"], ("de", "en")).entries.values()) == [{("Tür",): "gate"}]


@pytest.mark.parametrize("content", ["de,fr\nTür,porte\n", "de,fr,en-US,en-GB\nTür,porte,gate,door\n"])
def test_a_glossary_is_not_read_in_another_language(tmp_path, content):
    (tmp_path / "terms.csv").write_text(content, encoding="utf-8")
    with pytest.raises(LoomletError, match="starts with the columns de and fr"):
        Glossary.read([tmp_path / "terms.csv"], ("de", "en"))


def test_two_translations_of_a_term_are_refused():
    with pytest.raises(LoomletError, match="both 'gate' and 'door'"):
        Glossary([("Tür", "gate"), ("Tür", "gate"), ("Tür", "door")])


def test_only_a_wrapped_sentence_is_joined():
    page = "<p>Ein Mann{0}mit <b>Hut</b>{0}sitzt,{0}<i>liest</i></p>\n<pre>a\nb</pre>\n<b>Eins</b>\n<b>Zwei</b>\n"
    assert unwrapped(page.format("\n  ")) == unwrapped(page.format("\r\n")) == page.format(" ")


def test_markdown_is_cut_into_prose_and_what_is_copied():
    front, code = "+++\na = 1\n+++\n", "\n1. ```\n   make\n   ```\n\n---\n\n    make\n\n  [ein rat]: /a\n\n"
    text = f"{front}# Titel\n> [!NOTE]\n> Ein *Mann\n> sitzt*  \n> [Ein Rat] `[ein rat]`\n{code}A | B\n-|-\nC | D\n"
    assert [part for pair in markdown_parts(text) for part in pair if part] == [
        front[:-1],
        "\n# Titel\n> [!NOTE]\n> Ein *Mann sitzt*  \n> [Ein Rat][ein rat] `[ein rat]`\n",
        code,
        "A | B\n",
        "-|-\n",
        "C | D\n",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Ein Hund\rläuft.\n\nEr bellt.\n",
        "<script>\nb = [1];\n</script>\n\n- [x] a[1] ``[1]``\n",
        "<div>\n<!--\nEr\n\nSie -->\n</div>\n",
        "!!! note\n\n    Er kam.\n",
        "{% if a %}\nEr kam.\n{% endif %}\n",
    ],
)
def test_markdown_that_is_translated_as_it_stands(text):
    assert list(markdown_parts(f"{text}\n[1]: /a\n[x]: /b\n")) == [("", text), ("\n[1]: /a\n[x]: /b\n", "")]
