"""Taking a stream of texts a window at a time, so that memory stays bounded."""

from collections.abc import Callable, Iterable, Iterator

WINDOW_TEXTS, WINDOW_CHARACTERS = 2048, 1 << 19


def is_full(count: int, characters: int) -> bool:
    """Whether texts are enough to be sorted into batches together."""
    return count >= WINDOW_TEXTS or characters >= WINDOW_CHARACTERS


def in_windows[Item](items: Iterable[Item], texts: Callable[[Item], Iterable[str]]) -> Iterator[list[Item]]:
    window, characters = list[Item](), 0
    for item in items:
        window.append(item)
        characters += sum(map(len, texts(item)))
        if is_full(len(window), characters):
            yield window
            window, characters = [], 0
    if window:
        yield window
