"""Where placeholders and tags land, what a glossary gains and costs, and whether confidence tells.

    python benchmarks/translation_trust.py MULTI30K MODEL [--test]

MODEL translates German to English. A German and an English word count as translations if they mostly occur in the
same pairs. In each pair that holds two such words once, they are made into a placeholder, or put in tags, on both
sides. The glossary is the 100 rarest such words in the scored pairs.
"""

import argparse
import re
import statistics
import time
from collections import Counter
from itertools import product
from pathlib import Path

import sacrebleu
from harness import multi30k_folder, read_lines

import loomlet

WORD = re.compile(r"(?<![\w-])[^\W\d]{3,}(?![\w'-])")
Pair = tuple[str, str]


def word_pairs(scored: list[Pair], training: list[Pair]) -> tuple[list[list[Pair]], Counter[str]]:
    """Those of each scored pair, the rarest first; and how many pairs hold each German word."""
    sides = [[set(WORD.findall(text)) for text in pair] for pair in scored + training]
    german, english = (Counter(word for pair in sides for word in pair[side]) for side in (0, 1))
    both = Counter(words for pair in sides for words in product(*pair))
    found = []
    for source, target in scored:
        once = [[word for word in WORD.findall(text) if text.count(word) == 1] for text in (source, target)]
        dice = {
            (de, en): 2 * both[de, en] / (german[de] + english[en]) for de, en in product(*once) if both[de, en] > 1
        }
        best = [
            pair for pair in dice if dice[pair] > 0.55 and dice[pair] == max(dice[x] for x in dice if x[0] == pair[0])
        ]
        found.append(sorted((pair for pair in best if pair[0][0].isupper()), key=lambda pair: german[pair[0]]))
    return found, german


def bleu(outputs: list[str], references: list[str]) -> float:
    return sacrebleu.corpus_bleu(outputs, [references]).score


def follows_the_same_word(outputs: list[str], references: list[str], words: list[str]) -> float:
    """Of the outputs that hold their word."""
    cases = [(x, y, word) for x, y, word in zip(outputs, references, words, strict=True) if word in x]
    return statistics.mean(
        x.split(word)[0].lower().split()[-1:] == y.split(word)[0].lower().split()[-1:] for x, y, word in cases
    )


def marks(model: loomlet.Translator, pairs: list[Pair], words: list[list[Pair]]) -> None:
    cases = [(de, en, *found[0]) for (de, en), found in zip(pairs, words, strict=True) if found]
    sources, references, _, english = map(list, zip(*cases, strict=True))
    plain = model.translate(sources)
    print(f"{len(cases)} pairs, unmarked: BLEU {bleu(plain, references):.2f}", end=", ")
    print(f"{follows_the_same_word(plain, references, english):.1%} after the reference's word")

    outputs = model.translate([de.replace(word, "{x}") for de, _, word, _ in cases])
    assert all(output.count("{x}") == 1 for output in outputs)
    removed = model.translate([de.replace(word, "") for de, _, word, _ in cases])
    for name, texts in ("placeholder", outputs), ("  removed and appended", [f"{text} {{x}}" for text in removed]):
        filled = [text.replace("{x}", word) for text, word in zip(texts, english, strict=True)]
        placed = follows_the_same_word(
            texts, [en.replace(word, "{x}") for _, en, _, word in cases], ["{x}"] * len(cases)
        )
        print(f"{name}: BLEU {bleu(filled, references):.2f}, {placed:.1%} after the reference's word")

    outputs = model.translate([de.replace(word, f"<b>{word}</b>") for de, _, word, _ in cases])
    bare = [re.sub("</?b>", "", text) for text in outputs]
    around = [f"<b>{word}</b>" in text for text, each, word in zip(outputs, bare, english, strict=True) if word in each]
    print(f"tags: BLEU {bleu(bare, references):.2f}; around the word in {statistics.mean(around):.1%} of {len(around)}")


def glossary(model: loomlet.Translator, pairs: list[Pair], terms: dict[str, str]) -> None:
    sources, references = map(list, zip(*pairs, strict=True))
    outputs, seconds = {}, {"without": [], "with": []}
    for name, given in [("without", None), ("with", terms)] * 7:
        started = time.perf_counter()
        outputs[name] = model.translate(sources, glossary=given)
        seconds[name].append(time.perf_counter() - started)
    for name, texts in outputs.items():
        cases = [
            (en, text)
            for de, en in terms.items()
            for x, text in zip(sources, texts, strict=True)
            if de in WORD.findall(x)
        ]
        obeyed = sum(en.lower() in text.lower() for en, text in cases)
        print(f"{name} the glossary: BLEU {bleu(texts, references):.2f}, {obeyed} of {len(cases)} terms", end=", ")
        print(f"{len(sources) / statistics.median(seconds[name]):,.0f} sentences/s")


def capitals(model: loomlet.Translator, pairs: list[Pair]) -> None:
    for name, cased in ("as written", str), ("in capitals", str.upper):
        outputs = [text.lower() for text in model.translate([cased(de) for de, _ in pairs])]
        print(f"{name}: BLEU {bleu(outputs, [en.lower() for _, en in pairs]):.2f} in lower case")


def confidence(model: loomlet.Translator, pairs: list[Pair]) -> None:
    found = sorted(zip(model.translations([de for de, _ in pairs]), pairs, strict=True), key=lambda x: x[0].confidence)
    tenth = len(found) // 10
    for name, part in ("least confident tenth", found[:tenth]), ("the rest", found[tenth:]):
        score = bleu([each.text for each, _ in part], [en for _, (_, en) in part])
        print(f"{name}: BLEU {score:.2f}, confidence up to {part[-1][0].confidence:.2f}")
    print("flags:", dict(Counter(flag for each, _ in found for flag in each.flags)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=multi30k_folder)
    parser.add_argument("model", type=Path)
    parser.add_argument("--test", action="store_true", help="score test_2016_flickr, and not val")
    args = parser.parse_args()
    pairs, training = (
        list(zip(*(read_lines(args.data / f"{split}.{language}.gz") for language in ("de", "en")), strict=True))
        for split in ("test_2016_flickr" if args.test else "val", "train")
    )
    model, (words, counts) = loomlet.load(args.model), word_pairs(pairs, training)
    marks(model, pairs, words)
    terms = {de: en for found in words for de, en in found}
    glossary(model, pairs, dict(sorted(terms.items(), key=lambda term: counts[term[0]])[:100]))
    capitals(model, pairs)
    confidence(model, pairs)


if __name__ == "__main__":
    main()
