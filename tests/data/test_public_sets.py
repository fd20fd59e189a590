"""Public data sets load as they are distributed, with every row."""

from copy import replace
from pathlib import Path

import pytest

from loomlet.data.columns import Layout
from loomlet.data.conll import read_sentences
from loomlet.data.documents import read_documents
from loomlet.data.labelled import read_examples
from loomlet.data.parallel import Columns, read_pairs
from loomlet.tasks.kinds import needs_for

DATA = Path(__file__).parents[3] / "shared/data"
pytestmark = pytest.mark.skipif(not DATA.exists(), reason="needs the public data")


@pytest.mark.parametrize(
    ("name", "kind", "rows", "texts", "labels"),
    [
        ("sst2/dev.tsv", "classify", 872, 1, 2),
        ("cola/train.tsv.gz", "classify", 8551, 1, 2),
        ("mrpc/train.tsv.gz", "classify", 3668, 2, 2),
        ("mrpc/msr_paraphrase_test.txt.gz", "classify", 1725, 2, 2),
        ("rte/train.tsv.gz", "classify", 2490, 2, 2),
        ("qnli/dev.tsv.gz", "classify", 5463, 2, 2),
        ("sick/SICK_test_annotated.txt.gz", "classify", 4927, 2, 3),
        ("gnad10k/test.csv.gz", "classify", 1028, 1, 9),
        ("nusax_id/train.csv", "classify", 500, 1, 3),
        ("banking77/train.csv.gz", "classify", 10003, 1, 77),
        ("sick/SICK_train.txt.gz", "similarity", 4500, 2, None),
        ("stsb/train.tsv.gz", "similarity", 5749, 2, None),
        ("wikiqa/WikiQA-train.txt.gz", "rank", 20360, 2, 2),
        ("wikiqa/WikiQA-dev.tsv.gz", "rank", 2733, 2, 2),
        ("storycloze/cloze_test_val__spring2016 - cloze_test_ALL_val.csv.gz", "choose", 1871, 3, 2),
        ("openbookqa/train.jsonl.gz", "choose", 4957, 5, 4),
        ("squad1/dev-v1.1.json.gz", "answer", 10570, 2, None),
        ("squad2/dev-half-v2.0.json.gz", "answer", 6078, 2, None),
        ("xquad/xquad.en.json.gz", "answer", 1190, 2, None),
    ],
)
def test_labelled_tables(name, kind, rows, texts, labels):
    layout = Layout(label="2") if "cola" in name else Layout()  # it has no header, and three columns of classes
    examples = list(read_examples([DATA / name], layout, replace(needs_for(kind), labelled=True)))
    assert (len(examples), len(examples[0].texts)) == (rows, texts)
    assert labels in (None, len({example.label for example in examples}))


@pytest.mark.parametrize(
    ("name", "count"),
    [("conll2003/eng.testa.gz", 3250), ("wnut17/wnut17train.conll.gz", 3394), ("wnut17/emerging.test.annotated", 1287),
     ("ud_ewt/en_ewt-ud-dev.conllu.gz", 2001)],
)  # fmt: skip
def test_tagged_sentences(name, count):
    assert sum(1 for _ in read_sentences([DATA / name], Layout())) == count


@pytest.mark.parametrize(
    ("pattern", "count"),
    [("multi30k/train.*", 29000), ("small_parallel_enja/dev.*", 500), ("tatoeba_deu/deu.*", 169_197),
     ("tico19_tmx/*.gz", 3071), ("symfony_xliff/*.xlf", 116)],
)  # fmt: skip
def test_pairs(pattern, count):
    assert sum(map(all, read_pairs(sorted(DATA.glob(pattern)), Columns()))) == count


@pytest.mark.parametrize(
    ("name", "unit", "count"), [("lambada/lambada_test.jsonl.gz", None, 5153), ("ptb/ptb.test.txt.gz", "line", 3761)]
)
def test_documents(name, unit, count):
    assert sum(1 for _ in read_documents([DATA / name], unit)) == count
