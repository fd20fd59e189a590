import gzip

import pytest
from lxml import etree

from loomlet import LoomletError
from loomlet.data.memories import untagged
from loomlet.data.parallel import Columns, read_pairs
from loomlet.data.segments import Line
from loomlet.data.xliff import Xliff

TMX = """<?xml version="1.0" encoding="{}"?><!DOCTYPE tmx SYSTEM "tmx14.dtd">
<tmx version="1.4"><header srclang="en-US"/><body>
<tu><tuv xml:lang="DE-DE"><seg>Tür</seg></tuv><tuv xml:lang="EN-US"><seg>door</seg></tuv></tu>
<tu><tuv xml:lang="en-US"><seg>alone</seg></tuv></tu>
<tu><tuv xml:lang="en-US"><seg>a <bpt i="1">&lt;b></bpt>big<ept i="1">&lt;/b></ept> dog</seg></tuv>
<tuv xml:lang="de-DE"><seg>ein <bpt i="1">&lt;b></bpt>großer<ept i="1">&lt;/b></ept> Hund</seg></tuv></tu>
</body></tmx>"""
XLIFF = """<?xml version="1.0" encoding="{}"?>\r
<xliff xmlns='urn:oasis:names:tc:xliff:document:1.2' version="1.2"><!-- <source>no</source> -->\r
<file source-language="de" target-language="en"><body>\r
  <trans-unit id="1"><source>fertig</source><target>d&#111;ne</target></trans-unit>\r
  <trans-unit id="2">\r
    <source>ä <g id='1' a=">">b &amp; <x id="2" /></g> <ph id="3">&lt;i></ph></source>{}\r
    <alt-trans><source>other</source><target/></alt-trans></trans-unit>\r
  <trans-unit id="3"><source><![CDATA[<b>c</b>]]></source><target state="new"{}</trans-unit>\r
  <group translate="no"><trans-unit id="4"><source>code</source></trans-unit></group>\r
  <trans-unit id="5"><source>copy</source><target state="needs-translation">copy</target></trans-unit>\r
</body></file></xliff>"""


@pytest.mark.parametrize(("encoding", "name"), [("utf-8", "m.tmx"), ("utf-16", "m.TMX"), ("utf-8", "m.tmx.gz")])
def test_tmx(tmp_path, encoding, name):
    (path := tmp_path / name).write_bytes(
        (gzip.compress if "gz" in name else bytes)(TMX.format(encoding).encode(encoding))
    )
    tagged = "a <inline:1.1>big</inline:1.1> dog", "ein <inline:1.1>großer</inline:1.1> Hund"
    assert list(read_pairs([path], Columns())) == [("door", "Tür"), ("alone", ""), tagged]
    assert next(read_pairs([path], Columns(source="de", target="en-GB"))) == ("Tür", "door")
    with pytest.raises(LoomletError, match=r"no column called 'fr'.*en-us"):
        next(read_pairs([path], Columns(source="fr")))


def test_only_translated_units_of_xliff_are_pairs(tmp_path):
    (path := tmp_path / "a.xlf").write_bytes(XLIFF.format("utf-8", "", "/>").encode())
    assert [pair for pair in read_pairs([path], Columns()) if all(pair)] == [("fertig", "done")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1"])
def test_filling_changes_nothing_but_the_empty_targets(tmp_path, encoding):
    (path := tmp_path / "a.xlf").write_bytes(XLIFF.format(encoding, "", "/>").encode(encoding))
    xliff = Xliff(path)
    first = """\r\n    <target>Ä <g id='1' a=">">b &amp; <x id="2" /></g> <ph id="3">&lt;i></ph></target>"""
    expected = XLIFF.format(encoding, first, ">&lt;b&gt;c&lt;/b&gt;</target>")
    assert xliff.filled([text.replace("ä", "Ä") for text in xliff.sources]) == expected.encode(encoding)


def test_xliff_2(tmp_path):
    text = """<x:xliff xmlns:x="urn:oasis:names:tc:xliff:document:2.0" srcLang="de" trgLang="en"><x:file><x:unit id="1">
<x:segment><x:source>a <x:pc id="1">b</x:pc></x:source>{}</x:segment><x:ignorable><x:source> </x:source></x:ignorable>
</x:unit></x:file></x:xliff>"""
    (path := tmp_path / "a.xliff").write_text(text.format(""))
    path.write_bytes(Xliff(path).filled(["<inline:1w.1>B</inline:1w.1> A"]))
    assert path.read_text() == text.format('<x:target><x:pc id="1">B</x:pc> A</x:target>')
    assert list(read_pairs([path], Columns(source="en"))) == [
        ("<inline:1w.1>B</inline:1w.1> A", "a <inline:1w.1>b</inline:1w.1>")
    ]


def test_what_lies_between_two_marks_of_xliff_2_can_be_protected(tmp_path):
    source = 'a <sm id="m" translate="no"/>Rex<em startRef="m"/>'
    text = '<xliff version="2.0"><file><unit><segment><source>{}</source>{}</segment></unit></file></xliff>'
    (path := tmp_path / "a.xlf").write_text(text.format(source, ""))
    (read,) = Xliff(path).sources
    assert [segment.texts for segment in Line(read).sentences(None)] == [["a ", ""]]
    assert Xliff(path).filled([read]).decode() == text.format(source, f"<target>{source}</target>")


def test_units_with_marked_sentences(tmp_path):
    def side(*texts):
        marked = (f'<mrk mtype="seg" mid="{i}"' + (f">{text}</mrk>" if text else "/>") for i, text in enumerate(texts))
        return f'<g id="1">{" ".join(marked)}</g>'

    second = '<bpt id="1">b</bpt>zwei <g id="1">drei<ept id="1">/b</ept></g>'
    text = f"<xliff><trans-unit><source>x</source><seg-source>{side('eins', second)}</seg-source>"
    text += "<target>{}</target></trans-unit></xliff>"
    (path := tmp_path / "a.sdlxliff").write_text(text.format(side("one", "")))
    assert [pair for pair in read_pairs([path], Columns()) if all(pair)] == [("eins", "one")]
    xliff = Xliff(path)
    assert xliff.filled(xliff.sources).decode() == text.format(side("one", second))
    assert etree.fromstring(xliff.filled(["</inline:1w.1> two <inline:1w.1>"])).find(".//target//ept") is not None


def test_entities_and_damage_are_refused(tmp_path):
    (tmp_path / "secret").write_text("secret")
    declared = f'<!DOCTYPE xliff [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    body = "<xliff><trans-unit><source>&e;</source><target>b</target></trans-unit></xliff>"
    for text, message in (declared + body, "entit"), (body.replace("&e;", "a")[:-3], "damaged"):
        (path := tmp_path / "a.xlf").write_text(text)
        with pytest.raises(LoomletError, match=message):
            Xliff(path)
        with pytest.raises(LoomletError, match=message):
            list(read_pairs([path], Columns()))


def test_sentences_that_a_target_has_no_place_for_are_counted(tmp_path):
    one, two = (f'<mrk mtype="seg" mid="{number}">Satz.</mrk>' for number in (1, 2))
    unit = f"<trans-unit><source/><seg-source>{one}{two}</seg-source><target>{one}</target></trans-unit>"
    (path := tmp_path / "a.xlf").write_text(f"<xliff>{unit}</xliff>")
    assert (Xliff(path).sources, Xliff(path).unmatched) == ([], 1)


@pytest.mark.parametrize(
    "kinds", [('mtype="x-sdl-deleted"', 'mtype="x-sdl-added"'), ('q:tctype="del"', 'q:tctype="ins"')]
)
def test_tracked_changes_count_as_accepted(tmp_path, kinds):
    target = "A <mrk {}>cat</mrk><mrk {}>dog</mrk> runs.".format(*kinds)
    (path := tmp_path / "a.xlf").write_text(
        f'<xliff xmlns:q="q"><trans-unit><source>Hund</source><target>{target}</target></trans-unit></xliff>'
    )
    assert list(read_pairs([path], Columns())) == [("Hund", "A dog runs.")]


def test_locked_sentences_are_not_filled(tmp_path):
    (path := tmp_path / "a.xlf").write_text("""<xliff xmlns:q="q">
<trans-unit q:locked="true"><source>eins</source></trans-unit>
<trans-unit q:locked="false"><source>zwei</source></trans-unit>
<trans-unit><seg-source><mrk mtype="seg" mid="1">drei</mrk><mrk mtype="seg" mid="2">vier</mrk></seg-source>
<target><mrk mtype="seg" mid="1"/><mrk mtype="seg" mid="2"/></target>
<q:seg-defs><q:seg id="1" locked="true"/><q:seg id="2"/></q:seg-defs></trans-unit></xliff>""")
    assert Xliff(path).sources == ["zwei", "vier"]


def test_a_bare_language_stands_for_its_regions(tmp_path):
    (path := tmp_path / "a.tmx").write_text(TMX.format("utf-8").replace("EN-US", "en"), encoding="utf-8")
    pairs = list(read_pairs([path], Columns(source="en", target="de")))
    assert [untagged(source) for source, _ in pairs] == ["door", "alone", "a big dog"]
