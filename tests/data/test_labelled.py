"""Finding the header and the columns, and the readers of tagged sentences, questions and documents."""

import gzip
import json
from copy import replace

import numpy as np
import pytest

from loomlet.data.columns import Layout, Needs, open_columns
from loomlet.data.conll import Sentence, read_sentences
from loomlet.data.documents import read_documents
from loomlet.data.labelled import read_examples
from loomlet.data.table_formats import listed
from loomlet.data.text import read_lines
from loomlet.errors import LoomletError
from loomlet.tasks.exam import read_labelled
from loomlet.tasks.kinds import needs_for

CLASSES = Needs(texts=(1, 2), labelled=True, is_label=lambda cell: cell in ("0", "1"))
QUESTIONS = Needs(texts=(2,), labelled=True)


@pytest.fixture
def file(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return tmp_path / name

    return write


def examples(path, needs=CLASSES, **layout):
    return [(*each.texts, each.label) for each in read_examples([path], Layout(**layout), needs)]


@pytest.mark.parametrize(
    "text",
    [
        "Great phone,1\nToo slow,0\n",
        "text,label\nGreat phone,1\n\nToo slow,0\n",
        "Umfrage\n\nNr;Meinung;Stimmung\n7;Great phone;1\n8;Too slow;0\n",
        "Details,,,\nid,year,text,label\n7,2020,Great phone,1\n8,2021,Too slow,0\n",
        "Details,Values\ntext,label\nGreat phone,1\nToo slow,0\n",
        "gj04\t1\t\tGreat phone\ngj04\t0\t*\tToo slow\n",
        "label,title,review\n1,My view,Great phone\n0,A pity,Too slow\n",
        '{"id": 0, "a": {"text": "Great phone"}, "y": 1}\n{"id": 1, "a": {"text": "Too slow"}, "y": 0}\n',
    ],
)
def test_plain_choices_are_made(file, text):
    assert examples(file("t.csv", text)) == [("Great phone", "1"), ("Too slow", "0")]


def test_a_second_row_of_usual_names_among_data_is_data(file):
    rows = [("Great phone", "review"), ("Message", "comment"), ("Too slow", "review"), ("Call me back", "comment")]
    assert (
        len(open_columns(file("t.csv", "\n".join(map(",".join, rows))), Layout(text=("1",)), Needs()).table.sample) == 4
    )


def test_pairs_and_open_choices(file):
    path = file("t.tsv", "index\thypothesis\tpremise\tlabel\n0\tb b\ta a\t1\n")
    assert examples(path) == [("a a", "b b", "1")]
    assert examples(path, text=("2",), label="Index") == [("b b", "0")]
    with pytest.raises(LoomletError, match=r"1 'left', 2 'right'.*--text"):
        examples(file("t.csv", "left,right,label\na a,b b,1\n"))
    with pytest.raises(LoomletError, match="no column for the label"):
        examples(file("t.csv", "text\na a\n"))


@pytest.mark.parametrize(
    "text",
    [
        "question_id,question,document_title,answer,label\nQ1,a a,c c,b b,1\n",
        "response,query,label\nb b,a a,1\n",
        "Text,Question,Answer\nb b,a a,1\n",
    ],
)
def test_the_question_comes_first_and_an_answer_may_be_a_text(file, text):
    assert examples(file("t.csv", text), QUESTIONS) == [("a a", "b b", "1")]


def test_a_short_first_row_is_not_taken_for_a_header(file):
    table = open_columns(
        file("t.tsv", "how are you\tI am fine\nwho is it\tit is me\n"), Layout(), Needs(texts=(2,))
    ).table
    assert (table.names, len(table.sample)) == (None, 2)


def test_cells_in_single_quotes(file):
    assert examples(file("t.csv", "1;'a; b'\n0;c d\n1;'it''s; e; f'\n")) == [
        ("a; b", "1"),
        ("c d", "0"),
        ("it's; e; f", "1"),
    ]


@pytest.mark.parametrize("indent", [None, 2])
def test_squad(file, indent):
    qas = [{"question": "Who?", "answers": [{"text": "Ada"}]}, {"question": "Why?", "answers": []}]
    text = json.dumps({"data": [{"paragraphs": [{"context": "Ada did.", "qas": qas}]}]}, indent=indent)
    found = [(q, c, listed(a)) for q, c, a in examples(file("t.json.gz", text), QUESTIONS)]
    assert found == [("Who?", "Ada did.", ["Ada"]), ("Why?", "Ada did.", [])]
    with pytest.raises(LoomletError, match="'context' is missing"):
        examples(file("t.json", text.replace("context", "passage")), QUESTIONS)


def test_conll(file):
    for text in "-DOCSTART- -X- O\n\n# # O\nAda NNP I-PER\n\n\nHi UH O", "# id = 1\n#\tO\r\nAda\tI-PER\n\t\nHi\tO\n":
        expected = [Sentence(["#", "Ada"], ["O", "I-PER"], path := file("t.txt", text)), Sentence(["Hi"], ["O"], path)]
        found = list(read_sentences([path], Layout()))
        assert found == [each._replace(document=text.count("DOCSTART")) for each in expected]
    with pytest.raises(LoomletError, match="line 2 has 1 columns"):
        list(read_sentences([file("t.txt", "a O\nb\nc O\n")], Layout()))


def test_conllu(file):
    rows = [["1-2", "don't", "_", "_", "_"], ["1", "do", "do", "AUX", "VB"], ["2", "n't", "not", "PART", "RB"]]
    path = file("t.conllu", "# a note\n" + "".join("\t".join(row + ["_"] * 5) + "\n" for row in rows))
    assert list(read_sentences([path], Layout())) == [(["do", "n't"], ["AUX", "PART"], path, 0)]
    assert list(read_sentences([path], Layout(label="xpos"))) == [(["do", "n't"], ["VB", "RB"], path, 0)]


def test_documents(file, tmp_path):
    plain = file("all/a.txt.gz", " one \r\ntwo\r\n \r\nthree")
    records = file("all/b.jsonl", '{"id": "x", "text": " four\\nfive "}\n{"text": ""}\n')
    file("all/c.txt", "\nsix\n\n")
    file("all/.hidden", "no")
    assert list(read_documents([tmp_path / "all"], None)) == [" one \ntwo\n \nthree", " four\nfive ", "\nsix\n\n"]
    assert list(read_documents([plain], "paragraph")) == [" one \ntwo", "three"]
    assert list(read_documents([records], "line")) == [" four", "five "]
    assert list(read_documents([plain, records], None, plain="line")) == [" one ", "two", "three", " four\nfive "]
    with pytest.raises(LoomletError, match="no text"):
        list(read_documents([file("empty.txt", "\n")], None))


@pytest.mark.parametrize("top", ["id,text,2024", f"Timestamp,{'What did you think of it ' * 3}?,Score"])
def test_a_plain_header_may_hold_a_year_or_a_long_question(file, top):
    chosen = open_columns(file("a.csv", f"{top}\n1,Great phone,5\n2,Too slow,7\n"), Layout(), Needs())
    assert list(map(chosen.texts, chosen.table.written)) == [("Great phone",), ("Too slow",)]


def test_a_remembered_name_is_not_taken_for_a_number(file):
    trained_on = open_columns(file("a.jsonl", '{"0": "good", "1": "Great phone"}\n'), Layout(text=("1",)), Needs())
    needs = Needs(remembered=trained_on.columns())
    assert open_columns(file("b.csv", "id,text\n1,Too slow\n"), Layout(), needs).text == [1]


def test_numbered_words_under_a_header(file):
    path = file("t.tsv", "No\tWord\tNER_tag\n1\tAda\tB-PER\n2\tran\tO\n")
    assert list(read_sentences([path], Layout())) == [(["Ada", "ran"], ["B-PER", "O"], path, 0)]


def test_the_labels_column_is_remembered_when_the_texts_is_renamed(file):
    first = open_columns(file("a.csv", "body,category,urgent\nToo slow,0,1\n"), Layout(label="urgent"), CLASSES)
    needs = replace(CLASSES, remembered=first.columns())
    assert examples(file("b.csv", "message,category,urgent\nToo slow,0,1\n"), needs) == [("Too slow", "1")]


def test_the_column_of_documents_is_named(file, capsys):
    assert list(read_documents([file("a.csv", "title,body\nOne,Two words\n")], None)) == ["Two words"]
    assert "the text is in column body" in capsys.readouterr().err


def test_a_long_first_text_that_ends_like_a_name_is_data(file):
    first = "The zipper broke after two days and the fabric is of very poor quality"
    assert examples(file("a.csv", f"{first},quality\nIt came late,delivery\n"))[0] == (first, "quality")


def test_each_head_has_the_column_that_it_learnt_from(file):
    path, subject, body = file("t.csv", "subject,body\nA pity,Too slow\n"), ("subject",), ("body",)
    piped = open_columns(path, Layout(), Needs(learnt=frozenset([subject, ("other",)])), read_lines(path))
    assert piped.text == [0]
    with pytest.raises(LoomletError, match="Ask them apart"):
        open_columns(path, Layout(), Needs(learnt=frozenset([subject, body])))


def test_a_quizs_explanation_is_no_part_of_its_question(file):
    path = file("t.csv", "question,A,B,answer,Answer explanation\nThe sky is,blue,red,A,It is blue.\n")
    assert examples(path, replace(needs_for("choose"), labelled=True)) == [("The sky is", "blue", "red", "A")]


def test_a_quiz_keeps_its_other_prose(file):
    path = file("t.csv", "resolution,question,A,B,answer\nIt is day.,The sky is,blue,red,A\n")
    assert examples(path, replace(needs_for("choose"), labelled=True))[0][0] == "It is day. The sky is"


def test_the_question_is_the_shorter_text(file):
    path = file("t.csv", "Passage text,Question asked,Answer\nAda wrote it long ago.,Who wrote it?,Ada\n")
    assert examples(path, replace(needs_for("answer"), labelled=True))[0][0] == "Who wrote it?"


@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_may_be_wrapped_in_an_object(file, indent):
    row = {"text": "Great phone", "label": 1, "marks": [{"by": "me"}]}
    for document in {"v": "1", "rows": [row]}, row:
        assert examples(file("t.json", json.dumps(document, indent=indent))) == [("Great phone", "1")]


def test_rows_that_no_one_labelled_are_skipped(file):
    header = 'text,label\nYour view,Mood\n"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n'
    path = file("t.csv", header + "Great phone,NA\nToo slow,[]\nA pity,#N/A\n#REF!,#REF!\n")
    assert [each.label for each in read_labelled("classify", [path], Layout(), CLASSES)] == ["NA"]


def test_a_header_names_the_words_column(file):
    path = file("t.tsv", "sentence\tword\ttag\ns0\tAda\tB-PER\n")
    for layout in Layout(), Layout(text=("Word",), label="tag"):
        assert [each[:2] for each in read_sentences([path], layout)] == [(["Ada"], ["B-PER"])]


def test_a_pair_with_no_header_keeps_its_learnt_order(file):
    trained_on = open_columns(
        file("a.csv", "It is Ada.,Who is it?,1\n"), Layout(text=("2", "1"), label="3", header=False), CLASSES
    )
    needs = Needs(texts=(2,), remembered=trained_on.columns())
    assert open_columns(file("b.csv", "It is Bo.,Who is that?\n"), Layout(), needs).text == [1, 0]


@pytest.mark.parametrize("order", [1, -1])
def test_a_query_is_known_by_its_repeats(file, order):
    rows = [("search", "snippet"), *((f"why {i // 4}", f"a much longer passage {i}") for i in range(12))]
    path = file("t.csv", "".join(f"{','.join(row[::order])},{i % 2 if i else 'label'}\n" for i, row in enumerate(rows)))
    assert examples(path, replace(needs_for("rank"), labelled=True))[0] == (*rows[1], "1")


def test_a_table_sorted_by_candidate_keeps_its_order(file):
    rows = "".join(f"a long ticket number {i},team {team},{i % 2}\n" for team in "abc" for i in range(12))
    path = file("t.csv", f"ticket,team,label\n{rows}")
    assert examples(path, replace(needs_for("rank"), labelled=True))[0][1] == "team a"


def test_a_list_as_pandas_saves_it():
    items = ["Denver, CO", "it's", 'a "b" c\'s\n']
    assert listed(str(items)) == listed(str(np.array(items, object))) == items
    assert [listed(cell) for cell in ("['a', b]", r"['\x']", "['tis so]")] == [None] * 3


def test_a_spreadsheets_errors_are_no_labels_or_answers(file):
    path = file(
        "t.csv",
        "question,context,answer\n"
        + "".join(f"Who?,It is #1 or #NV,{x}\n" for x in ("#WERT!", "#1", "#N/A", "#ЗНАЧ!", "#NV")),
    )
    assert [each.label for each in read_labelled("answer", [path], Layout(), QUESTIONS)] == ["#1", "#NV"]


def test_choices_follow_their_letters_and_may_be_more_than_in_training(file):
    path, needs = file("t.csv", "question,option_b,option_a,answer\nWho is it,two,one,A\n"), needs_for("choose")
    (learnt,) = read_examples([path], Layout(), replace(needs, labelled=True))
    assert learnt.texts == ("Who is it", "one", "two")
    for name in "question", "query":
        path = file("u.csv", f"{name},option_a,option_b,option_c,option_1\nWho is it,one,two,three,x\n")
        chosen = open_columns(path, Layout(), replace(needs, remembered=learnt.columns))
        assert chosen.choice == (1, 2, 3)
        assert open_columns(
            path, Layout(), replace(needs, remembered=replace(learnt.columns, leaves_choices=True))
        ).choice == (
            1,
            2,
        )


@pytest.mark.parametrize("ids", [("s1", "s1", "s2"), ("Sentence: 1", "", "Sentence: 2")])
def test_tagged_words_as_a_spreadsheet_saves_them(file, ids):
    rows = zip(ids, ['""""', '","', '"a"'], strict=True)
    path = file("t.tsv", "Sentence #\tWord\tTag\n" + "".join(f"{key}\t{word}\tO\n" for key, word in rows))
    assert [each.words for each in read_sentences([path], Layout())] == [['"', ","], ['"a"']]


@pytest.mark.parametrize("header", ["word\ttag\tsentence_id", "token\tupos\tsent_id", "word\ttag\tsentence_index"])
def test_a_last_column_of_sentence_ids_is_not_the_tags(file, header):
    path = file("t.tsv", f"{header}\nAnn\tB-PER\t1\nran\tO\t1\nOslo\tB-LOC\t2\n")
    assert [each.tags for each in read_sentences([path], Layout())] == [["B-PER", "O"], ["B-LOC"]]


def test_documents_in_records(file):
    assert list(read_documents([file("wiki_00", '{"id": 1, "text": ["One.", "Two."]}\n')], None)) == ["One.\nTwo."]
    path = file("a.jsonl", '{"input": "Hi", "output": "Most of the text"}\n')
    with pytest.raises(LoomletError, match="Give --text"):
        list(read_documents([path], None))
    assert list(read_documents([path], None, layout=Layout(text=("input",)))) == ["Hi"]
    path = file("b.jsonl", '{"content": [{"a": 1}], "url": "https://example.org/a/long/way/down/the/tree"}\n')
    assert list(read_documents([path], None)) == ['[{"a": 1}]']
