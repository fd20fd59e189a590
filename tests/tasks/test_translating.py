"""Translating text as users bring it, with a model that has learnt to carry marks and with ones that have not."""

import json
import random
import re
from pathlib import Path

import pandas
import pytest

import loomlet
from loomlet import LoomletError
from loomlet.data.capitals import in_capitals, in_ordinary_case
from loomlet.data.segments import Line
from loomlet.data.vocabulary import learn_subwords, learn_words
from loomlet.tasks.translation_flags import changes_a_number, loops

STORED = Path(__file__).parents[1] / "store"
VALUES = ["%1$s", "{name}", "{{ user.name }}", "https://example.org/a?b=1", "jo@example.org", "👍", "<x/>", "%s", "%d"]


@pytest.fixture(scope="module")
def model(trained):
    return loomlet.load(trained)


@pytest.fixture(scope="module", params=["trained", "format_1", "format_1_gru", "marian"])
def any_model(request, trained, tiny_checkpoint):
    if request.param == "marian":
        return loomlet.load(tiny_checkpoint("marian", "translate"))
    return loomlet.load(trained if request.param == "trained" else STORED / request.param)


def marked(words, rng, tags):
    """The words with some values among them, and some pairs of tags around them."""
    if tags and len(words) > 1 and rng.random() < 0.7:
        start, end = sorted(rng.sample(range(len(words) + 1), 2))
        inner = f"<{tags[0]}>{marked(words[start:end], rng, tags[1:])}</{tags[0]}>"
        return " ".join([*words[:start], inner, *words[end:]])
    return " ".join(words)


def outline(text):
    """Each mark, with the tags around it."""
    found, opened = [], []
    for mark in re.findall("|".join(["</?[biu]>", *map(re.escape, VALUES)]), text):
        if mark.startswith("</"):
            assert opened.pop() == mark.replace("/", "")
        else:
            found.append((mark, *opened))
            opened += [mark] * bool(re.fullmatch("<.>", mark))
    assert not opened
    return found


@pytest.mark.parametrize("options", [{}, {"beam": 1}, {"max_tokens": 3}])
def test_marks_come_out_once_nested_and_in_order(any_model, pairs, options):
    rng, texts = random.Random(0), []
    for source, _ in pairs[:25]:
        words = source.split()
        for value in rng.sample(VALUES, rng.choice([0, 1, 2, 3, 9])):
            words.insert(rng.randrange(len(words) + 1), value)
        texts.append(marked(words, rng, "biu"))
    for text, output in zip(texts, outputs := any_model.translate(texts, **options), strict=True):
        assert sorted(outline(output)) == sorted(outline(text)), (text, output)
        assert re.findall("%[sd]|<x/>", output) == re.findall("%[sd]|<x/>", text)
    if any_model.engine.int8:  # where no result depends on its batch
        assert [any_model.translate(text, **options) for text in texts[:4]] == outputs[:4]


@pytest.mark.parametrize(
    "text",
    ["Fehler - %s", "Seite %d / %d", "„a“ %s und „%s“", "the users' %s (%d)", "voir « %s » ici", 'a "%s", b: %d%%',
     "a <b>b <i>c</i></b>, d<x/>e", "l'%s et x-%s-y", "猫は%sを<b>見た</b>。"],
)  # fmt: skip
def test_the_sources_own_tokens_are_written_as_the_source(model, text):
    segment, stand_ins = Line(text).segment(0, len(text)), model.bundle.stand_ins
    values = stand_ins.encode(segment).stand_ins
    numbers = {mark: values[mark].source if mark in values else -1 - i for i, mark in enumerate(segment.marks)}
    ids = stand_ins.woven(segment.texts, segment.marks, numbers, model.bundle.source)
    ids = [segment.marks[-1 - token] if token < 0 else token for token in ids]
    assert stand_ins.decode(ids, segment, values, str).replace(" <", "<") == text.replace(" <", "<")


def test_lines_with_no_words_are_unchanged(any_model):
    lines = ["", "  ", "1.", ". . . . .", "00:00:01,000 --> 00:00:04,000", "👍", "<br/>", "{a} %s"]
    assert [(x.text, x.confidence, x.flags) for x in any_model.translations(lines)] == [(x, 1.0, []) for x in lines]


def test_a_paragraph_is_its_sentences(model, pairs):
    sources = [source for source, _ in pairs[:100]]
    assert model.translate(f"\t {'  '.join(sources)} ") == f"\t {'  '.join(model.translate(sources))} "


def test_a_text_with_no_sentence_ends_is_translated_to_its_end(model):
    for text in "der Hund " * 3000, "語" * 3000, "x " + "<b>" * 1100 + "a" + "</b>" * 1100 + " y":
        assert len(model.translate(f"{text} %s und", beam=1).partition("%s")[0]) > 100


@pytest.fixture(scope="module")
def cups(pairs):
    found = [(de, en) for de, en in pairs[:400] if "Tassen" in de]
    assert len(found) > 10
    return found


def test_marks_land_where_the_reference_has_them(model, cups):
    for german, english in ("{goods}", "{goods}"), ("<b>Tassen</b>", "<b>cups</b>"):
        outputs = model.translate([de.replace("Tassen", german) for de, _ in cups])
        right = [en.replace("cups", english) == output for (_, en), output in zip(cups, outputs, strict=True)]
        assert sum(right) > 0.6 * len(cups), outputs


def test_tags_change_no_translation_even_across_sentences(any_model, pairs):
    rng = random.Random(1)
    texts = [marked(f"{a} {b}".split(), rng, "biu") for (a, _), (b, _) in zip(pairs[:30], pairs[30:60], strict=True)]
    for text, output in zip(texts, any_model.translate(texts, max_tokens=20), strict=True):
        assert outline(output) == outline(text)
        bare = any_model.translate(re.sub("</?.>", "", text), max_tokens=20)
        if not any_model.bundle.config.marian:  # which is so short that it halves them, and tags move the middle
            assert re.sub(r"</?[biu]>|\s", "", output) == re.sub(r"\s", "", bare)


@pytest.mark.parametrize("unseen", ["\xad", "\u200b", "\u200e", "\u2060", "\ufeff", "&shy;"])
@pytest.mark.parametrize("space", ["\xa0", "\u202f", "\u2009"])
def test_what_a_reader_does_not_see_changes_nothing(model, unseen, space):
    clean = ["Paul hat zehn Tassen gekauft.", "{name} hat <b>zehn Tassen</b> gekauft."]
    pasted = [text.replace(" ", space).replace("Tas", f"Tas{unseen}") for text in clean]
    assert model.translate(pasted) == model.translate(clean)


def test_a_direction_mark_hides_no_sentence_end():
    assert len(Line("Ein Hund.\u200e Eine Katze.").sentences("de")) == 2


def test_terms_and_training_pairs_are_read_as_seen(model):
    glossary = {"zehn\xa0Tas\xadsen": "a set", "Ta": "wrong"}
    assert "a set" in model.translate("Paul hat zehn Ta\xadssen gekauft.", glossary=glossary)
    pasted, clean = model.bundle.stand_ins.encode_pairs([("zehn\xa0Tas\xadsen", "ten\xa0!"), ("zehn Tassen", "ten !")])
    assert pasted[0] == clean[0] and pasted[1] != clean[1]


def test_a_glossary_is_obeyed(any_model, cups):
    outputs = any_model.translate([*(de for de, _ in cups), "Tassen", "{Tassen}"], glossary={"Tassen": "St. Ives mugs"})
    assert all("St. Ives mugs" in output for output in outputs[:-2])
    assert outputs[-2:] == ["St. Ives mugs", "{Tassen}"]


def test_a_term_that_the_model_gets_right_changes_nothing(model, cups):
    sources = [de for de, _ in cups]
    assert model.translations(sources, glossary={"Tassen": "cups"}) == model.translations(sources)


def test_a_lost_number_is_carried_or_flagged(model):
    plain, unclear = model.translations(["Paul hat 18,10 € gefunden.", "Paul hat 1.000 Tassen gekauft."])
    assert "18,10 €" in plain.text and "number" not in plain.flags
    assert "number" in unclear.flags


@pytest.mark.parametrize(
    ("source", "output", "changed"),
    [("1.000,50 €", "€1,000.50", False), ("2 Hunde", "two dogs", False), ("2 Hunde", "3 dogs", True),
     ("18,10", "18", True), ("Hunde", "40 dogs", True), ("１２", "12", False), ("10 000", "10,000", False),
     ("2,5 Kilo", "25 kilos", True), ("bei −20 Grad", "at 20", True), ("bei −20, S. 10-12", "at -20, 10 to 12", False),
     ("14.30 Uhr", "14:30", False), ("-12,50 $", "-$12.50", False), ("-5 Grad", "minus 5", False),
     ("1990 –1995", "1990–1995", False)],
)  # fmt: skip
def test_the_number_flag(source, output, changed):
    assert changes_a_number(source, output) == changed


@pytest.mark.parametrize(
    ("source", "output", "looping"),
    [("a", "the dog dog dog", True), ("a", "He sits on a red chair on a red chair .", True),
     ("nein nein nein", "no no no", False), ("a", "a man in a hat and a man in a cap", False), ("a", "0 0 0 0", False)],
)  # fmt: skip
def test_the_repetition_flag(source, output, looping):
    assert loops(source, output, list(map(output.split().index, output.split()))) == looping


def test_the_command_fills_xliff_with_a_glossary(trained, command, tmp_path):
    unit = '<trans-unit id="1"><source>Paul hat zehn <g id="1">Tassen</g> gekauft.</source>{}</trans-unit>'
    text = (
        '<xliff version="1.2"><file source-language="{}" target-language="{}"><body>' + unit + "</body></file></xliff>"
    )
    (path := tmp_path / "a.xlf").write_text(text.format("de-AT", "en", ""), "utf-8")
    (tmp_path / "terms.csv").write_text("Tassen,R&D mugs\n")
    output, _ = command("translate", trained, path, "--glossary", tmp_path / "terms.csv")
    assert re.search('<g id="1">.*R&amp;D mugs.*</g>', output)
    assert re.sub("<target>.*</target>", "", output) == path.read_text("utf-8")
    path.write_text(text.format("en", "de", ""), "utf-8")
    with pytest.raises(LoomletError, match="translates from de to en"):
        loomlet.load(trained).translate_xliff(path, tmp_path / "out.xlf")


@pytest.fixture
def memory(tmp_path, pairs):
    """English first, and in other words than the model knows."""
    units = (
        f'<tu><tuv xml:lang="en-GB"><seg>{en.replace("cups", "books")}</seg></tuv>'
        f'<tuv xml:lang="de"><seg>{de}</seg></tuv></tu>'
        for de, en in [pair for pair in pairs if "cups" in pair[1]][:300]
    )
    (path := tmp_path / "memory.tmx").write_text(
        f'<tmx><header srclang="en-GB"/><body>{"".join(units)}</body></tmx>', "utf-8"
    )
    return path


def test_adapting_to_a_memory(trained, memory, tmp_path, command):
    output, _ = command(
        "train", "translate", memory, "--from", trained, "--out", tmp_path / "m", "--steps", 60, "--json"
    )
    summary = json.loads(output)
    assert summary["valid"]["bleu"] > summary["before"]["bleu"] + 5
    assert loomlet.evaluate(tmp_path / "m", memory)["bleu"] > loomlet.evaluate(trained, memory)["bleu"] + 5
    assert "Before:" in command("resume", tmp_path / "m", "--steps", 62)[0]


def test_adapting_never_saves_a_worse_model(trained, memory, tmp_path, monkeypatch):
    def weights(folder):
        return (folder / "model.safetensors").read_bytes()

    loomlet.train("translate", memory, from_=trained, out=tmp_path / "wild", steps=5, settings={"optimizer.rate": 1.0})
    assert weights(tmp_path / "wild") == weights(trained)
    losses = iter(range(100, 0, -1))  # even if the loss says otherwise, and over a resumption
    monkeypatch.setattr("loomlet.tasks.translate.TranslationTask.validation_loss", lambda _: next(losses))
    loomlet.train("translate", memory, from_=trained, out=tmp_path / "m", steps=5, settings={"optimizer.rate": 1.0})
    loomlet.resume(tmp_path / "m", steps=7)
    assert weights(tmp_path / "m") == weights(trained)


@pytest.mark.parametrize("shared", [True, False])
def test_adapting_marian(tiny_checkpoint, files, pairs, tmp_path, shared):
    import transformers

    start = tiny_checkpoint("marian", "translate", share_encoder_decoder_embeddings=shared)
    theirs, tokenizer = (
        transformers.MarianMTModel.from_pretrained(start),
        transformers.MarianTokenizer.from_pretrained(start),
    )
    batch = tokenizer(
        [de for de, _ in pairs[:200]], text_target=[en for _, en in pairs[:200]], padding=True, return_tensors="pt"
    )
    batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
    before = loomlet.evaluate(loomlet.load(start, precision="fp32"), files, beam=1)
    assert before["loss"] == pytest.approx(theirs(**batch).loss.item(), abs=1e-3)
    settings = {"optimizer.rate": 0.01, "validation.never_worse": False}  # BLEU on its ten pairs is chance
    loomlet.train("translate", files, from_=start, out=tmp_path / "m", steps=100, settings=settings)
    after = loomlet.evaluate(loomlet.resume(tmp_path / "m", steps=102), files, beam=1)
    assert after["loss"] < before["loss"] / 2 and after["chrf"] > before["chrf"]


def test_what_adapting_cannot_change(trained, files, tmp_path, tiny_checkpoint):
    for start, settings, message in (
        (trained, {"model.width": 128}, "model.width"),
        (tiny_checkpoint("bert"), {}, "not a translator"),
        (trained, {"data": files[::-1]}, "the data is from en to de"),
    ):
        with pytest.raises(LoomletError, match=message):
            loomlet.train(
                "translate", settings.pop("data", files), from_=start, out=tmp_path / "m", steps=1, settings=settings
            )


def test_a_sentence_in_capitals_is_translated_as_any_other_and_stays_in_capitals(model, pairs):
    sources = [source for source, _ in pairs[:40]]
    assert model.translate([x.upper() for x in sources]) == [x.upper() for x in model.translate(sources)]
    plain = model.translate(sources[0])
    assert model.translate(f"<b>{sources[0].upper()}</b>\t{sources[0]}") == f"<b>{plain.upper()}</b>\t{plain}"
    assert "{name}" in model.translate(f"{sources[0].upper()} {{name}}")


@pytest.mark.parametrize(
    ("known", "text", "language", "read"),
    [
        ("der Der große Hund der NASA", "DER GROSSE HUND DER NASA", "de", "Der große Hund der NASA"),
        ("ılık iki", "ILIK İKİ", "tr", "ılık iki"),
        ("DER HUND der hund", "DER HUND", "de", "DER HUND"),  # this model knows capitals
        ("猫 hund", "猫 HUND", "ja", "猫 HUND"),
    ],
)
def test_words_in_capitals_are_read_as_the_vocabulary_has_them(known, text, language, read):
    for vocabulary in learn_subwords([known] * 3, 400), learn_words([known], None):
        assert in_ordinary_case(Line(text).segment(0, len(text)), vocabulary, language).texts == [read]
    assert in_capitals(read, language) == text.upper()


def test_a_tag_that_is_no_word_changes_no_word(model, pairs):
    sources = [source for source, _ in pairs[:20]]
    for form in "<x/>{}", "{}<x/>", "{0}<x/>{0}", '<img src="a"> {}':
        assert model.translate(list(map(form.format, sources))) == list(map(form.format, model.translate(sources)))


def test_a_word_straight_after_a_tag_is_read_as_a_word(model):
    glued, spaced = (Line(f"Der <x/>{gap}Arzt kam.").sentences("de")[0] for gap in ("", " "))
    assert model.bundle.stand_ins.encode(glued).ids == model.bundle.stand_ins.encode(spaced).ids


def test_pairs_the_wrong_way_round_are_refused(model, trained, pairs, tmp_path):
    (path := tmp_path / "a.tsv").write_text("".join(f"{en}\t{de}\n" for de, en in pairs[:200]), encoding="utf-8")
    with pytest.raises(LoomletError, match="seems to be from en to de"):
        loomlet.evaluate(model, path)
    with pytest.raises(LoomletError, match="seems to be from en to de"):
        loomlet.train("translate", path, from_=trained, out=tmp_path / "m", steps=1)


@pytest.mark.parametrize("texts", [pandas.DataFrame({"de": ["Hund"]}), {"a": "Hund"}, None])
def test_names_of_columns_and_keys_are_not_translated(model, texts):
    with pytest.raises(LoomletError, match="must be a text or a list of texts"):
        model.translate(texts)


def test_an_entity_beside_a_tag_is_its_letter(model):
    assert model.translations("Der <b>B&#228;cker</b> l&#228;uft.") == model.translations("Der <b>Bäcker</b> läuft.")


def test_a_plain_ampersand_does_not_become_an_entity(model, monkeypatch):
    monkeypatch.setattr(type(model.bundle.target), "decode", lambda *_: "dog &amp; cat")
    assert model.translate("Hund & Katze") == "dog & cat"


def test_a_wrapped_pair_stays_one(model):
    wrapped, listed = ("Ich sah\ngestern Hunde.", "I saw dogs\nyesterday."), ("Hund\nKatze", "Dog\nCat")
    assert [len(list(model.bundle.stand_ins.encode_pairs([pair]))) for pair in (wrapped, listed)] == [1, 2]


def test_validation_files_the_wrong_way_round_are_refused(files, tmp_path):
    with pytest.raises(loomlet.LoomletError, match="seems to be from en to de"):
        loomlet.train("translate", files, valid=files[::-1], out=tmp_path / "m", steps=1)
