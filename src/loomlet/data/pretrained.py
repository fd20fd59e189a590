"""The vocabularies that come with published models."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from tokenizers import Tokenizer, models

from .vocabulary import Vocabulary


class Pretrained(Vocabulary):
    """Its tokenizer's post-processor adds the model's framing, which `encode` leaves out."""

    def __init__(self, tokenizer: Tokenizer, start: int | None, end: int | None, mask: int | None = None) -> None:
        self.tokenizer, self.start, self.end, self.mask = tokenizer, start, end, mask
        self.unwritable = []

    @cached_property
    def definition(self) -> str:  # type: ignore[override]
        return self.tokenizer.to_str()


class MarianPieces(Pretrained):
    """One side of a Marian translator: SentencePiece cuts the text, and a table of Marian's own numbers the pieces."""

    MARKERS = "</s>", "<unk>", "<pad>"
    start: int
    end: int

    def __init__(self, pieces: Path, ids: dict[str, int], start: int, end: int) -> None:
        from sentencepiece import SentencePieceProcessor

        super().__init__(Tokenizer(models.WordLevel(ids, unk_token="<unk>")), start, end)
        self.pieces, self.ids, self.unknown = SentencePieceProcessor(model_proto=pieces.read_bytes()), ids, ids["<unk>"]

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [[self.ids.get(piece, self.unknown) for piece in self._cut(text)] for text in texts]

    def _cut(self, text: str) -> list[str]:
        """A marker is one piece, and so is a leading code for the target language, such as >>fr<<."""
        parts = re.split(f"(^>>.*?<<|{'|'.join(self.MARKERS)})", text)
        cuts = ([part] if i % 2 else self.pieces.encode(part, out_type=str) for i, part in enumerate(parts))
        return [piece for cut in cuts for piece in cut]

    def direction(self, text: str) -> tuple[list[int], str]:
        code = re.match(r"(>>.*?<<)\s*", text)
        return ([self.ids.get(code[1], self.unknown)], text[code.end() :]) if code else ([], text)

    def source(self, ids: list[int]) -> list[int]:
        return [*ids, self.end]

    def decode(self, ids: Sequence[int]) -> str:
        pieces = [piece for piece in map(self._piece, ids) if piece not in self.MARKERS]
        return self.pieces.decode_pieces(pieces).replace("▁", " ").strip()  # it keeps the ▁ of the other side's pieces

    def starts_word(self, token: int) -> bool:
        return self._piece(token).startswith("▁")

    def _piece(self, token: int) -> str:
        return self.tokenizer.id_to_token(token) or "<unk>"
