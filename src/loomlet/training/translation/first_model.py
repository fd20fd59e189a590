"""The vocabularies and the weights that a translator's run starts from."""

from copy import replace
from itertools import islice

from loomlet.config.recipe import Recipe
from loomlet.data.corpus import Corpus
from loomlet.data.language import Languages, differ
from loomlet.data.parallel import Columns
from loomlet.data.unseen import as_seen
from loomlet.data.vocabulary import learn_subwords, learn_words
from loomlet.errors import LoomletError
from loomlet.models.first_weights import initialise
from loomlet.store.folder import Bundle, FolderConfig
from loomlet.store.opening import open_model

from ..costs import translator_weights
from ..plan import check_memory

VOCABULARY_SAMPLE = 12_000_000  # bytes of text to learn subwords from


def start_from(name: str) -> Bundle:
    if not isinstance(bundle := (stored := open_model(name)).bundle, Bundle):
        raise LoomletError(f"{name} is not a translator. Give --from one that `train translate` wrote, or Marian's.")
    bundle.network.assign(stored.weights())
    return bundle


def adapted(start: Bundle, recipe: Recipe, columns: Columns, named: Languages) -> Bundle:
    """The same weights, under the recipe's dropout and search."""
    own = start.config.languages
    if differ(own, named):
        raise LoomletError(
            f"{recipe.backbone} translates from {own[0]} to {own[1]}, and the data is from {named[0]} to {named[1]}. "
            "Give the source first, or choose columns with --source and --target."
        )
    config = replace(start.config, model=recipe.model, decoding=recipe.decoding)
    if columns.source:
        config = replace(config, source=columns.source, target=columns.target, header=columns.header)
    bundle = Bundle.blank(config, start.source, start.target)
    bundle.network.assign(start.network.state_dict())
    return bundle


def new_bundle(recipe: Recipe, corpus: Corpus, columns: Columns, languages: Languages) -> Bundle:
    check_memory(translator_weights(recipe.model))
    size, joint = recipe.tokenizer.vocab_size, recipe.tokenizer.kind == "subwords"
    if not joint:
        source, target = learn_words((as_seen(x) for x, _ in corpus), size), learn_words((x for _, x in corpus), size)
    elif size is None:
        raise LoomletError("A vocabulary of subwords needs a size, such as tokenizer.vocab_size=8000.")
    else:
        stride = 1 + (corpus.source_bytes + corpus.target_bytes) // VOCABULARY_SAMPLE
        sample = islice(corpus, 0, None, stride)
        source = target = learn_subwords([text for x, y in sample for text in (as_seen(x), y)], size)
    config = FolderConfig(
        model=recipe.model,
        decoding=recipe.decoding,
        joint_vocabulary=joint,
        longest=recipe.longest,
        source=columns.source,
        target=columns.target,
        header=columns.header,
        languages=languages,
        carries=bool(recipe.augment.placeholders),
    )
    bundle = Bundle.blank(config, source, target)
    initialise(bundle.network, recipe.model, recipe.seed)
    return bundle
