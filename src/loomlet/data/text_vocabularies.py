"""Learning GPT-2's and BERT's kinds of vocabulary from raw text, and encoding it on all cores."""

import json
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from .pretrained import Pretrained
from .raw_text import Piece
from .vocabulary import Vocabulary

BERT_MARKERS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
ENCODED_TOGETHER = 1 << 19  # characters


def learn_bytes(texts: Sequence[str], size: int) -> Pretrained:
    """Byte-level BPE, which loses nothing. Token 0 starts and ends a document."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        min_frequency=2,
        special_tokens=["<|endoftext|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    return Pretrained(tokenizer, start=0, end=0)


def learn_word_pieces(texts: Sequence[str], size: int, lowercase: bool) -> Pretrained:
    """WordPiece. Accents are kept, and a word with a character that is too rare for the alphabet is unknown."""
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normalizer = normalizers.Sequence(
        [normalizers.NFC(), normalizers.BertNormalizer(strip_accents=False, lowercase=lowercase)]
    )
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.BertPreTokenizer(), decoders.WordPiece()
    # The trainer would number its alphabet at random, so the same text would not give the same vocabulary.
    counts, seen = Counter[str](), Counter("".join(texts))
    for sign, count in [*seen.items(), *((chr(code), 0) for code in range(33, 127))]:
        counts.update(dict.fromkeys("".join(normalizer.normalize_str(sign).split()), count))
    signs, split = sorted(counts, key=lambda sign: (-counts[sign], sign)), tokenizer.pre_tokenizer.pre_tokenize_str
    joins = {sign: len(split(normalizer.normalize_str(2 * sign))) == 1 for sign in signs}  # and so has two tokens
    alphabet = signs[: bisect(list(accumulate(1 + joins[sign] for sign in signs)), size * 9 // 10)]
    inner = [f"##{sign}" for sign in alphabet if joins[sign]]
    trainer = trainers.WordPieceTrainer(
        vocab_size=size,
        min_frequency=2,
        special_tokens=BERT_MARKERS + inner,
        initial_alphabet=alphabet,
        limit_alphabet=len(alphabet),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    tokenizer.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]", pair="[CLS] $A [SEP] $B:1 [SEP]:1", special_tokens=[("[CLS]", 2), ("[SEP]", 3)]
    )
    definition = json.loads(tokenizer.to_str())
    del definition["added_tokens"][len(BERT_MARKERS) :]
    return Pretrained(Tokenizer.from_str(json.dumps(definition)), None, None, mask=BERT_MARKERS.index("[MASK]"))


def encoded(vocabulary: Vocabulary, pieces: Iterable[Piece]) -> Iterator[tuple[int, list[int]]]:
    """The document and the tokens of each piece that has any."""
    held, size = list[Piece](), 0

    def flushed() -> list[tuple[int, list[int]]]:
        tokens = vocabulary.encode([piece.text for piece in held])
        return [(piece.document, ids) for piece, ids in zip(held, tokens, strict=True) if ids]

    for piece in pieces:
        held.append(piece)
        size += len(piece.text) + 20
        if size > ENCODED_TOGETHER:
            yield from flushed()
            held, size = [], 0
    yield from flushed()
