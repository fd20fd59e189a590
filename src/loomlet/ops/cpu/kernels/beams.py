"""A step of beam search. But for `ban`, it is the first thread's alone."""

import math

from loomlet.ops.beams import BEFORE, FIRST, LENGTH, STOP

from .functions import share
from .memory import Floats, Ints, given


def ban(thread: int, threads: int, rows: int, size: int, logits: Floats, count: int, banned: Ints, end: int,
        shortest: int, front: Ints) -> None:  # fmt: skip
    first, last = share(thread, threads, rows)
    for row in range(first, last):
        for i in range(count + (front[LENGTH] < shortest)):
            if 0 <= (token := banned[i] if i < count else end) < size:
                logits[row * size + token] = -math.inf


def extend_beams(thread: int, threads: int, rows: int, width: int, totals: Floats, ids: Ints, priorities: Floats,
                 horizon: int, beam: int, weighed: int, end: int, front: Ints, parents: Ints, tokens: Ints,
                 sentences: Ints, scores: Floats, caps: Ints, penalties: Floats, bests: Floats,
                 places: Ints) -> None:  # fmt: skip
    """`totals` come as the gains. `places` is scratch space."""
    if thread:
        return
    live, free, length = front[FIRST], front[STOP], front[LENGTH] + 1
    keys, row = priorities if given(priorities) else totals, 0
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
    front[BEFORE], front[FIRST], front[STOP], front[LENGTH] = live, live + rows, free, length


def offers(thread: int, threads: int, rows: int, free: int, gains: Floats, ids: Ints, size: int, logits: Floats,
           width: int, tokens: Ints, needs: Ints, reserved_size: int, reserved: Ints, beam: int, front: Ints,
           parents: Ints, written: Ints, sentences: Ints, scores: Floats, met: Ints, offered: Floats,
           offered_ids: Ints, priorities: Floats, scratch: Ints) -> None:  # fmt: skip
    """A row has `free` tokens, `width` demands and the end. `scratch` holds a sentence's order, and then tallies."""
    if thread:
        return
    columns, live, row = free + width + 1, front[FIRST], 0
    tallies = beam * columns
    while row < rows:
        sentence, count = sentences[live + row], 0
        while row < rows and sentences[live + row] == sentence:
            node, own, best = live + row, sentence * (width + 1), row * free
            met[node] = met[parents[node]] if front[LENGTH] else 0
            for i in range(width + 1 if front[LENGTH] else 0):
                met[node] |= (tokens[own + i] == written[node]) << i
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
                    allowed = (needs[own + i] & ~met[node] | 1 << i & met[node]) == 0
                place = row * columns + column
                offered[place], offered_ids[place] = gain if allowed else -math.inf, token
                priorities[place], i = offered[place] + scores[node], count  # the total, until its rank is known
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
                tally += met[live + place // columns] >> i & 1
            scratch[tally] += 1
            priorities[place] = -(scratch[tally] * (rank >= beam // 2) * beam * columns + rank)


def follow_beams(thread: int, threads: int, most_rows: int, width: int, memory_width: int, front: Ints,
                 parents: Ints, written: Ints, free_size: int, free: Ints, used: Ints, next_rows: Ints, tokens: Ints,
                 slots: Ints, positions: Ints, table: Ints, lengths: Ints, memory: Ints, memory_lengths: Ints,
                 scratch: Ints) -> None:  # fmt: skip
    """Rows go through `scratch`, since one may be wanted after its place has been taken."""
    if thread:
        return
    live, length, rows, taken = front[FIRST], front[LENGTH], front[STOP] - front[FIRST], used[0]
    rows *= rows <= min(most_rows, free_size - taken) and length < width
    next_rows[0], used[0] = rows, taken + rows
    for row in range(rows):
        origin, at = parents[live + row] - front[BEFORE], row * (1 + width + memory_width)
        scratch[at] = memory_lengths[origin]
        for i in range(length):
            scratch[at + 1 + i] = table[origin * width + i]
        for i in range(scratch[at]):
            scratch[at + 1 + width + i] = memory[origin * memory_width + i]
    for row in range(rows):
        at, slot = row * (1 + width + memory_width), free[taken + row]
        tokens[row], slots[row], positions[row], lengths[row] = written[live + row], slot, length, length + 1
        memory_lengths[row], table[row * width + length] = scratch[at], slot
        for i in range(length):
            table[row * width + i] = scratch[at + 1 + i]
        for i in range(scratch[at]):
            memory[row * memory_width + i] = scratch[at + 1 + width + i]


KERNELS = ban, extend_beams, offers, follow_beams
