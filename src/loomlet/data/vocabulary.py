"""Learning and using vocabularies, stored as `tokenizers` files."""

import json
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import batched

import numpy as np
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from loomlet.packing import Ids

SPECIALS = ["<unk>", "<pad>", "<sos>", "<eos>"]
UNK, PAD, SOS, EOS = range(4)
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]

# A piece stays within a word, with the space before it; digits and other signs stand alone.
PIECE = r" ?[\p{L}\p{M}]+| ?[^ ]"
WORD = r"\w+(?:[-'’]\w+)*|\S"
WORTH_SHARING = 5000  # characters; for fewer, waking the tokenizer's threads takes longer than it saves


def _tidy() -> list[normalizers.Normalizer]:
    """One form for each letter; runs of spaces, control characters and line separators become one space."""
    blanks = Regex(r"[\x{0}-\x{20}\x{7f}-\x{9f}\x{2028}\x{2029}]+")
    return [normalizers.NFC(), normalizers.Replace(blanks, " "), normalizers.Strip()]


class Vocabulary:
    start: int | None = SOS  # what a decoder reads first
    end: int | None = EOS  # what it writes last
    mask: int | None = None  # what stands for a hidden token

    def __init__(self, definition: str) -> None:
        """From the text of a `tokenizer.json`."""
        self.definition, self.tokenizer = definition, Tokenizer.from_str(definition)

    def __len__(self) -> int:
        return self.tokenizer.get_vocab_size()

    def largest_id(self) -> int:
        """Of any token, or of the framing. Ids may have gaps."""
        tokenizer, count = self.tokenizer, self.tokenizer.get_vocab_size(False)
        gapless = isinstance(tokenizer.model, models.Unigram) or all(map(tokenizer.model.id_to_token, range(count)))
        learnt = [count - 1] if gapless else tokenizer.get_vocab(False).values()  # the latter is slow
        framing = tokenizer.encode("").ids + tokenizer.encode("", "").ids
        return max([*learnt, *tokenizer.get_added_tokens_decoder(), *framing, self.start or 0, self.end or 0])

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        batches = [texts] if sum(map(len, texts)) > WORTH_SHARING else ([text] for text in texts)
        return [
            each.ids for batch in batches for each in self.tokenizer.encode_batch_fast(batch, add_special_tokens=False)
        ]

    def encode_part(self, text: str, spaced: bool) -> list[int]:
        """Text that follows a space, or else goes straight on from something."""
        if spaced:
            return self.encode([text])[0]
        bar, both = self.encode(["|", f"|{text}"])
        return both[len(bar) :] if both[: len(bar)] == bar else self.encode([text])[0]

    def direction(self, text: str) -> tuple[list[int], str]:
        """The token with which a text names its target language, if it does, and the rest of the text."""
        return [], text

    def source(self, ids: list[int]) -> list[int]:
        """What a translator's encoder reads for these tokens."""
        return ids

    def decode(self, ids: Sequence[int]) -> str:
        return self.tokenizer.decode(ids).strip()

    def starts_word(self, token: int) -> bool:
        piece = str(self.tokenizer.id_to_token(token))
        return piece[0].isalnum() if isinstance(self.tokenizer.model, models.WordLevel) else piece[0] == " "

    @cached_property
    def unwritable(self) -> list[int]:
        """The tokens that no output may hold: markers, and the bytes of line breaks and terminal codes."""
        controls = map(self.tokenizer.token_to_id, [*BYTES[:32], BYTES[127]])
        return [UNK, PAD, SOS, *(token for token in controls if token is not None)]

    @cached_property
    def halves(self) -> Ids:
        """[V, 2]: the two pieces that each was merged from, or -1."""
        model, halves = json.loads(self.definition)["model"], np.full((len(self), 2), -1)
        for left, right in reversed(model.get("merges", [])):
            halves[model["vocab"][left + right]] = model["vocab"][left], model["vocab"][right]
        return halves


def _learnt(tokenizer: Tokenizer, trainer: trainers.Trainer, texts: Iterable[str]) -> Vocabulary:
    tokenizer.train_from_iterator(texts, trainer)
    # Markers keep their ids but are not looked for in text, so a user's "<eos>" stays text.
    return Vocabulary(json.dumps(json.loads(tokenizer.to_str()) | {"added_tokens": []}, ensure_ascii=False))


def learn_subwords(texts: Sequence[str], size: int) -> Vocabulary:
    """Byte-pair encoding over characters. A character that is not in it is spelt in bytes."""
    tokenizer = Tokenizer(models.BPE(byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence([*_tidy(), normalizers.Prepend(" ")])
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(PIECE), "isolated")
    tokenizer.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)])
    # The trainer would break ties between rare characters at random, so the alphabet is chosen here.
    counts = np.zeros(sys.maxunicode + 1, np.int64)
    for some in batched(texts, 4096):
        text = unicodedata.normalize("NFC", " ".join(["", *some]))
        np.add.at(counts, np.frombuffer(text.encode("utf-32-le"), np.uint32), 1)
    commonest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), (size - 260) * 3 // 4)]
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        min_frequency=2,
        special_tokens=SPECIALS + BYTES,
        initial_alphabet=[chr(code) for code in commonest],
        limit_alphabet=len(commonest),
        show_progress=False,
    )
    return _learnt(tokenizer, trainer, texts)


def learn_words(texts: Iterable[str], size: int | None) -> Vocabulary:
    """Whole words by falling frequency, all of them unless `size` is given."""
    tokenizer = Tokenizer(models.WordLevel(unk_token=SPECIALS[UNK]))
    tokenizer.normalizer = normalizers.Sequence(_tidy())
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(WORD), "removed", invert=True)
    tokenizer.decoder = decoders.WordPiece(cleanup=True)  # joins words, with no space before punctuation
    trainer = trainers.WordLevelTrainer(vocab_size=size or 2**31, special_tokens=SPECIALS, show_progress=False)
    return _learnt(tokenizer, trainer, texts)
