"""A step of beam search, on one thread."""

import math

from .memory import Floats, Ints, given


def extend_beams(thread: int, threads: int, rows: int, width: int, totals: Floats, ids: Ints, priorities: Floats,
                 live: int, length: int, horizon: int, beam: int, weighed: int, end: int, parents: Ints, tokens: Ints,
                 sentences: Ints, scores: Floats, caps: Ints, penalties: Floats, bests: Floats,
                 places: Ints) -> None:  # fmt: skip
    """`totals` come as the gains. `places` is scratch space, and its first number is left as the new nodes' count."""
    keys, row, free = priorities if given(priorities) else totals, 0, live + rows
    while row < rows:
        sentence, count = sentences[live + row], 0
        while row < rows and sentences[live + row] == sentence:
            for place in range(row * width, (row + 1) * width):
                totals[place] = totals[place] + scores[live + row]
                if totals[place] > -math.inf:
                    i = count
                    while i > 0 and keys[place] > keys[places[i - 1]]:
                        places[i], i = places[i - 1], i - 1
                    places[i], count = place, min(count + 1, weighed)
            row += 1

        for i in range(count):
            place = places[i]
            if ids[place] == end and totals[place] / penalties[length] > bests[sentence]:
                parents[sentence], tokens[sentence], scores[sentence] = live + place // width, end, totals[place]
                bests[sentence] = totals[place] / penalties[length]
        going, needed = 0, bests[sentence] * penalties[min(length + horizon, caps[sentence])]
        for i in range(count):
            place, cut = places[i], length == caps[sentence]
            going += ids[place] != end
            if ids[place] != end and going <= beam and (parents[sentence] < 0 if cut else totals[place] > needed):
                node = sentence if cut else free
                parents[node], tokens[node] = live + place // width, ids[place]
                sentences[node], scores[node] = sentence, totals[place]
                free += not cut
    places[0] = free - live - rows


KERNELS = (extend_beams,)
