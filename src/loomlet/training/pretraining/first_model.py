"""The vocabulary and the weights that a run on raw text starts from."""

from tokenizers import Tokenizer

from loomlet.config.heads import EmbeddingConfig, HeadConfig, StackConfig
from loomlet.config.pretraining import PretrainingRecipe
from loomlet.config.words import WordsConfig
from loomlet.data.pretrained import Pretrained
from loomlet.data.raw_text import RawText
from loomlet.data.text_vocabularies import learn_bytes, learn_word_pieces
from loomlet.data.vocabulary import Vocabulary
from loomlet.data.words import MARKER, count_words, spelt_words
from loomlet.errors import LoomletError
from loomlet.models.elmo import SYMBOLS
from loomlet.models.first_weights import initialise, initialise_stack
from loomlet.models.single import SingleStack
from loomlet.store.bundles import StackBundle, Stored

from ..costs import stack_weights
from ..inheriting import inherit
from ..plan import check_memory
from .auto import Start

SAMPLE_A_TOKEN = 1000  # characters of text to learn a vocabulary from, for each token of it
WAVES = {"lm": 0.1, "masked-lm": 0.03}
HEADS = {
    "lm": HeadConfig(kind="lm"),
    "masked_lm": HeadConfig(kind="masked_lm"),
    "next_sentence": HeadConfig(kind="next_sentence", labels=("is_next", "not_next"), hidden="tanh"),
}


def start_from(stored: Stored, recipe: PretrainingRecipe) -> Start:
    if recipe.backbone and recipe.tokenizer.borrowed not in (None, recipe.backbone):
        raise LoomletError(f"The tokenizer comes with {recipe.backbone}. Leave tokenizer.from out.")
    name, bundle, writes = recipe.backbone or recipe.tokenizer.borrowed, stored.bundle, recipe.task == "lm"
    if not isinstance(bundle, StackBundle) or bundle.config.causal != writes or bundle.config.words:
        cause, example = ("write text", "GPT-2") if writes else ("fill in hidden words", "BERT")
        raise LoomletError(f"{name} cannot {cause}. For `{recipe.task}`, give a model such as {example}.")
    size = bundle.config.vocab_size + (writes and bundle.vocabulary.end is None)
    if not recipe.backbone:
        return Start(size)
    return Start(size, bundle.config.model, "next_sentence" in bundle.config.heads)


def new_bundle(recipe: PretrainingRecipe, text: RawText, stored: Stored | None) -> StackBundle:
    if recipe.task == "elmo":
        return _new_elmo(recipe, text)
    writes, old = recipe.task == "lm", stored and stored.bundle
    check_memory(stack_weights(recipe.model))
    size = recipe.tokenizer.vocab_size
    vocabulary = _with_end(old.vocabulary, size - 1, writes) if isinstance(old, StackBundle) else _learnt(recipe, text)
    names = ["lm"] if writes else ["masked_lm", "next_sentence"][: 1 + recipe.masking.next_sentence]
    config = StackConfig(
        model=recipe.model,
        causal=writes,
        vocab_size=size if old or recipe.preset != "auto" else len(vocabulary),  # a paper's table keeps its size
        heads={name: HEADS[name] for name in names},
        embedding=old.config.embedding if recipe.backbone and isinstance(old, StackBundle) else EmbeddingConfig(),
    )
    bundle = StackBundle(config, SingleStack(config), vocabulary)
    if recipe.backbone and stored and isinstance(old, StackBundle):
        inherit(bundle, stored, {name: name for name in names if name in old.config.heads}, recipe.seed)
    else:
        initialise_stack(bundle.network, recipe.model, recipe.seed, WAVES[recipe.task] * (recipe.preset == "auto"))
    return bundle


def _new_elmo(recipe: PretrainingRecipe, text: RawText) -> StackBundle:
    """Any word can be read. Those that it learns to predict are the commonest of the ones that recur."""
    size, weights = recipe.tokenizer.vocab_size, stack_weights(recipe.model, recipe.elmo)
    check_memory(weights + size * recipe.model.width // 2)
    counts, _ = count_words((piece.text for piece in text.training(SAMPLE_A_TOKEN * size / text.size)), size)
    head = HeadConfig(
        kind="elmo", labels=tuple(word for word, count in counts.items() if count > 1), window=recipe.batch.max_length
    )
    words = WordsConfig(elmo=recipe.elmo, marker=MARKER)
    config = StackConfig(model=recipe.model, causal=False, vocab_size=SYMBOLS, heads={"elmo": head}, words=words)
    bundle = StackBundle(config, SingleStack(config), spelt_words())
    initialise(bundle.network, recipe.model, recipe.seed)
    bundle.network.table("input").data *= recipe.model.width**0.5
    return bundle


def _with_end(vocabulary: Vocabulary, spare: int, writes: bool) -> Vocabulary:
    """A model that writes and has no token for a text's end gets the `spare` one."""
    end = spare if writes and vocabulary.end is None else vocabulary.end
    start = end if vocabulary.start is None else vocabulary.start
    return Pretrained(Tokenizer.from_str(vocabulary.definition), start, end, vocabulary.mask)


def _learnt(recipe: PretrainingRecipe, text: RawText) -> Vocabulary:
    size = recipe.tokenizer.vocab_size
    sample = [piece.text for piece in text.training(SAMPLE_A_TOKEN * size / text.size)]
    return (
        learn_bytes(sample, size)
        if recipe.task == "lm"
        else learn_word_pieces(sample, size, recipe.tokenizer.lowercase)
    )
