"""Vocabularies of whole words, for static vectors and for ELMo."""

from collections import Counter
from collections.abc import Iterable, Sequence
from unicodedata import normalize

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from .patterns import Pattern
from .pretrained import Pretrained
from .unseen import INVISIBLE, as_seen

WORD = r"[^\s\p{P}\p{Han}$+<=>^`|~]+|\S"  # BERT's words: a punctuation mark or an ideograph stands alone
_WORDS = Pattern(WORD)
UNKNOWN = "[no such word]"
BYTES = sorted(pre_tokenizers.ByteLevel.alphabet())
MARKER = BYTES.index("Ġ")  # a space


def splitter(word: str = WORD) -> pre_tokenizers.PreTokenizer:
    return pre_tokenizers.Split(Regex(word), "removed", invert=True)


def words_of(text: str) -> list[str]:
    return _WORDS.findall(normalize("NFC", as_seen(text)))


def count_words(texts: Iterable[str], most: int) -> tuple[Counter[str], int]:
    """The commonest words, and how many there are in all. The rarest are forgotten on the way, to bound the memory."""
    counts, total = Counter[str](), 0
    for words in map(words_of, texts):
        counts.update(words)
        total += len(words)
        if len(counts) > 3 * max(most, 100_000):
            counts = Counter(dict(counts.most_common(max(most, 100_000))))
    return Counter(dict(counts.most_common(most))), total


def _finished(tokenizer: Tokenizer, between: int, lowercase: bool = False) -> Pretrained:
    visible = normalizers.Replace(Regex(INVISIBLE), "")
    tokenizer.normalizer = normalizers.Sequence([visible, normalizers.NFC(), *[normalizers.Lowercase()] * lowercase])
    tokenizer.post_processor = processors.TemplateProcessing("$A", "$A | $B", [("|", between)])
    return Pretrained(tokenizer, None, None)


def listed_words(words: Sequence[str]) -> Pretrained:
    """Token 0 is any other word. If few words have capitals, text is read without them."""
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate([UNKNOWN, *words])}, unk_token=UNKNOWN))
    tokenizer.pre_tokenizer = splitter()
    return _finished(tokenizer, 0, lowercase=sum(word != word.lower() for word in words) * 1000 < len(words))


def spelt_words() -> Pretrained:
    """Each word is the marker and then its bytes."""
    tokenizer = Tokenizer(models.BPE({byte: i for i, byte in enumerate(BYTES)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([splitter(), pre_tokenizers.ByteLevel(True, use_regex=False)])
    tokenizer.decoder = decoders.ByteLevel()
    return _finished(tokenizer, MARKER)
