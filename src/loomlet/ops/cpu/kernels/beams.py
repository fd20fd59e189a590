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


def offers(thread: int, threads: int, rows: int, free: int, gains: Floats, ids: Ints, size: int, logits: Floats,
           width: int, tokens: Ints, needs: Ints, met: Ints, reserved_size: int, reserved: Ints, beam: int,
           sentences: Ints, scores: Floats, offered: Floats, offered_ids: Ints, priorities: Floats,
           scratch: Ints) -> None:  # fmt: skip
    """A row has `free` tokens, `width` demands and the end. `scratch` holds a sentence's order, and then tallies."""
    columns, row = free + width + 1, 0
    tallies = beam * columns
    while row < rows:
        sentence, count = sentences[row], 0
        while row < rows and sentences[row] == sentence:
            own, best = row * (width + 1), row * free
            for column in range(columns):
                if column < free:
                    token, gain = ids[best + column], gains[best + column]
                    allowed = reserved[min(token, reserved_size - 1)] == 0
                    for i in range(width + 1):
                        allowed &= token != tokens[own + i]
                else:
                    i = column - free
                    token = tokens[own + i]
                    gain = logits[row * size + token] - logits[row * size + ids[best]] + gains[best]
                    allowed = (needs[own + i] & ~met[row] | 1 << i & met[row]) == 0
                place = row * columns + column
                offered[place], offered_ids[place] = gain if allowed else -math.inf, token
                priorities[place], i = offered[place] + scores[row], count  # the total, until its rank is known
                if priorities[place] > -math.inf:
                    while i > 0 and priorities[place] > priorities[scratch[i - 1]]:
                        scratch[i], i = scratch[i - 1], i - 1
                    scratch[i], count = place, count + 1
            row += 1

        for i in range(width + 2):
            scratch[tallies + i] = 0
        for rank in range(count):
            place = scratch[rank]
            tally = tallies + (free <= place % columns < columns - 1)
            for i in range(width + 1):
                tally += met[place // columns] >> i & 1
            scratch[tally] += 1
            priorities[place] = -(scratch[tally] * (rank >= beam // 2) * beam * columns + rank)


KERNELS = extend_beams, offers
