"""Pairs come from the right columns, with no row lost and no header among them."""

import pytest

from loomlet.data.parallel import Columns, choose_columns, read_pairs, recall_columns, settle_columns
from loomlet.errors import LoomletError

PAIRS = [("Hi", "Hallo"), ("Run!", "Lauf!")]


@pytest.fixture
def write(tmp_path):
    def write(content, name="pairs.csv"):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return tmp_path / name

    return write


def pairs(*paths, **columns):
    return list(read_pairs(paths, Columns(**columns)))


@pytest.mark.parametrize(
    "top",
    [
        "",
        "en,de\n",
        " English , GERMAN\n",
        "Source text,Target text\n",
        "My list\n\nen-US,de_DE\n",
        "src,tgt\n",
        "My list\nPhrases,\nen,de\n",
    ],
)
def test_a_header_is_recognised(write, top):
    assert pairs(write(top + "Hi,Hallo\nRun!,Lauf!\n")) == PAIRS


@pytest.mark.parametrize("first", [("No", "No"), ("It is", "Es ist"), ("Yes", ""), ("Text 1" + "0" * 60 + "!", "x")])
def test_a_first_row_of_data_is_kept(write, first):
    assert pairs(write(",".join(first) + "\nHi,Hallo\nRun!,Lauf!\n")) == [first, *PAIRS]


def test_two_rows_that_may_be_a_header_or_pairs(write):
    path = write("Hund,dog\nes,it\nHi,Hallo\nRun!,Lauf!\n")
    with pytest.raises(LoomletError, match="'es, it' under 'Hund, dog'"):
        pairs(path)
    assert pairs(path, header=False) == [("Hund", "dog"), ("es", "it"), *PAIRS]
    assert pairs(path, source="es", target="it") == PAIRS
    for text in "1,Hund,dog\n2,es,it\n3,Katze,cat\n", "OK,OK\nEnglish,Englisch\nSave,Speichern\n":
        with pytest.raises(LoomletError, match="or two pairs"):
            pairs(write(text))
    assert len(pairs(write("source,target\nHund,dog\nes,it\n"))) == 2


def test_plain_choices_are_made(write):
    assert pairs(write("id,target,,source\na1,Hallo,,Hi\na2,Lauf!,,Run!\n")) == PAIRS
    assert pairs(write("deu_side,mine\nHallo,Hi\nLauf!,Run!\n"), source="Mine") == PAIRS
    assert pairs(write('{"translation": {"de": "Hallo", "en": "Hi"}}', "t.jsonl"), source="en") == PAIRS[:1]
    assert pairs(write("en,de\nHi,Hallo\n"), header=False) == [("en", "de"), PAIRS[0]]


def test_an_open_choice_is_the_users(write):
    path = write("fr,de-DE,en-US\nSalut,Hallo,Hi\nCours !,Lauf!,Run!\n")
    assert pairs(path, source="en", target="de") == pairs(path, source="3", target="2") == PAIRS
    with pytest.raises(LoomletError, match=r"1 'fr', 2 'de-DE', 3 'en-US'.*--source and --target"):
        pairs(path)
    with pytest.raises(LoomletError, match=r"text: 1 'fr', 3 'de', 4 ''\. "):
        pairs(write("fr,,de,,\nSalut,,Hallo,Hi,\n", "gaps.csv"))
    with pytest.raises(LoomletError, match="no column called 'es'"):
        pairs(path, source="es", target="de")


def test_columns_are_remembered_for_files_they_fit(write):
    named, bare = write("en-US,de\nHi,Hallo\n", "named.csv"), write("Hi,Hallo\n", "bare.csv")
    by_name, by_number = settle_columns(named, Columns(source="en")), settle_columns(bare, Columns())
    assert by_name == Columns(source="en-US", target="de", header=True)
    assert by_number == Columns(source="1", target="2", header=False)
    assert recall_columns(write("Title\nde,en-US\nHallo,Hi\n"), by_name) == by_name
    assert recall_columns(bare, by_number) == by_number
    assert recall_columns(bare, by_name) == recall_columns(named, by_number) == Columns()


def test_aligned_files(write):
    source = write("Hi\n\nRun!\n", "en")
    assert pairs(source, write("Hallo\nLeer\nLauf!\n\n\n", "de")) == [PAIRS[0], ("", "Leer"), PAIRS[1]]
    with pytest.raises(LoomletError, match=r"has 3 lines but .* has 2"):
        pairs(source, write("Hallo\nLauf!\n", "de"))
    with pytest.raises(LoomletError, match="two line-aligned files"):
        pairs(write("Hi, you\nRun!\nGo\n", "alone.en"))


def test_choosing_columns_tells_of_a_doubtful_direction(tmp_path, capsys):
    table, remembered = tmp_path / "test.csv", Columns(source="en", target="de", header=True)
    table.write_text("de,en\nHallo,Hello\n")
    assert choose_columns([table], Columns(), remembered) == remembered
    table.write_text("Hallo,Hello\n")
    assert choose_columns([table], Columns(), remembered).source == "1"
    assert "lacks the model's columns, en and de" in capsys.readouterr().err
    with pytest.raises(LoomletError, match=r"give .*x\.en before"):
        choose_columns([tmp_path / "x.de", tmp_path / "x.en"], remembered)


def test_a_lone_cr_in_a_cell_and_half_an_emoji(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"de,en\nein\rHund,a dog\n")
    assert list(read_pairs([tmp_path / "a.csv"], Columns())) == [("ein Hund", "a dog")]
    (tmp_path / "a.jsonl").write_text(
        '{"de": "gut \\ud83d\\udc4d", "en": "good"}\n{"de": "gut \\ud83d", "en": "good"}\n'
    )
    with pytest.raises(LoomletError, match="line 2 holds half"):
        list(read_pairs([tmp_path / "a.jsonl"], Columns()))


def test_a_code_finds_a_column_named_for_its_language(write):
    assert pairs(write("English,German\ndog,Hund\n"), source="de", target="en") == [("Hund", "dog")]


def test_two_tables_are_not_two_sides(write):
    with pytest.raises(LoomletError, match="both tables"):
        choose_columns([write("de,en\nHund,dog\n", name) for name in ("a.csv", "b.csv")], Columns())
    sides = [write("Hund\nJa, gern\nKatze\n", "c.csv"), write("dog\nYes, please\ncat\n", "d.csv")]
    assert list(read_pairs(sides, choose_columns(sides, Columns())))[1] == ("Ja, gern", "Yes, please")


def test_errors_and_lists_in_cells(write):
    assert pairs(write("en,de\nHi,#N/A\n")) == [("Hi", "")]
    assert pairs(write('{"source": "Hi", "target": ["Hallo", "Tag"]}\n', "a.jsonl")) == PAIRS[:1]


def test_a_side_may_be_named_after_its_language(write):
    assert pairs(write("German target,English source\nHallo,Hi\n")) == PAIRS[:1]


def test_subtitles_are_not_taken_for_aligned_lines(write):
    with pytest.raises(LoomletError, match="subtitles"):
        choose_columns([write("1\n", "de.srt"), write("1\n", "en.srt")], Columns())
