"""The corpus of `loomlet demo`: German sentences about numbers, dates and times, and their English.

`phrase_pairs(30_000, seed=1)` fills sentence frames at random. Word for word will not translate them:
German says "three-and-forty", counts "half eight" towards the coming hour, and moves its verbs.
"""

import math
import random
import re

from loomlet.errors import LoomletError

Pair = tuple[str, str]  # German, English
MAX_PAIRS = 80_000  # the frames share the corpus equally, so the smallest one sets the limit


def _pairs(text: str) -> list[Pair]:
    return [(de, en) for de, en in (entry.strip().split("=") for entry in text.split(","))]


UNITS = _pairs("""null=zero, eins=one, zwei=two, drei=three, vier=four, fünf=five, sechs=six, sieben=seven,
    acht=eight, neun=nine, zehn=ten, elf=eleven, zwölf=twelve, dreizehn=thirteen, vierzehn=fourteen,
    fünfzehn=fifteen, sechzehn=sixteen, siebzehn=seventeen, achtzehn=eighteen, neunzehn=nineteen""")
TENS = _pairs("""zwanzig=twenty, dreißig=thirty, vierzig=forty, fünfzig=fifty, sechzig=sixty,
    siebzig=seventy, achtzig=eighty, neunzig=ninety""")
IRREGULAR = _pairs("""eins=ersten, drei=dritten, sieben=siebten, acht=achten, one=first, two=second,
    three=third, five=fifth, eight=eighth, nine=ninth, twelve=twelfth, twenty=twentieth, thirty=thirtieth""")
MONTHS = _pairs("""Januar=January, Februar=February, März=March, April=April, Mai=May, Juni=June, Juli=July,
    August=August, September=September, Oktober=October, November=November, Dezember=December""")
MONTH_DAYS = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
CLOCK = _pairs("""{0} Uhr={0} o'clock, fünf nach {0}=five past {0}, zehn nach {0}=ten past {0},
    Viertel nach {0}=quarter past {0}, zwanzig nach {0}=twenty past {0}, halb {1}=half past {0},
    fünf vor halb {1}=twenty-five past {0}, fünf nach halb {1}=twenty-five to {1}, zehn vor {1}=ten to {1},
    zwanzig vor {1}=twenty to {1}, Viertel vor {1}=quarter to {1}, fünf vor {1}=five to {1}""")


def _number(n: int) -> Pair:
    if n < 20:
        return UNITS[n]
    if n < 100:
        (de_ten, en_ten), (de, en) = TENS[n // 10 - 2], UNITS[n % 10]
        return (f"{de.replace('eins', 'ein')}und{de_ten}", f"{en_ten}-{en}") if n % 10 else (de_ten, en_ten)
    (de, en), (de_rest, en_rest) = UNITS[n // 100], _number(n % 100)
    de, en = f"{de.replace('eins', 'ein')}hundert", f"{en} hundred"
    return (de + de_rest, f"{en} and {en_rest}") if n % 100 else (de, en)


def _date(day: int, month: Pair) -> Pair:
    (de, en), ordinals = _number(day), dict(IRREGULAR)
    tens, hyphen, last = en.rpartition("-")
    de = ordinals.get(de, de + ("ten" if day < 20 else "sten"))
    return f"am {de} {month[0]}", f"on {month[1]} the {tens}{hyphen}{ordinals.get(last, last + 'th')}"


def _time(hour: int, clock: Pair) -> Pair:
    (de, en), (de_next, en_next) = UNITS[hour], UNITS[hour % 12 + 1]
    return clock[0].format(de, de_next).replace("eins Uhr", "ein Uhr"), clock[1].format(en, en_next)


SLOTS = {
    "number": [_number(n) for n in range(2, 1000) if n % 100 != 1],  # a final "eins" would inflect
    "date": [_date(day + 1, MONTHS[month]) for month, days in enumerate(MONTH_DAYS) for day in range(days)],
    "time": [_time(hour, clock) for hour in range(1, 13) for clock in CLOCK],
    "who": _pairs("""Anna=Anna, Paul=Paul, meine Schwester=my sister, mein Bruder=my brother,
        unser Nachbar=our neighbour, die Lehrerin=the teacher, der Arzt=the doctor, Oma=Grandma"""),
    "things": _pairs("""Bücher=books, Äpfel=apples, Stühle=chairs, Eier=eggs, Blumen=flowers,
        Kerzen=candles, Tassen=cups, Briefmarken=stamps"""),
    "city": _pairs("Berlin=Berlin, München=Munich, Köln=Cologne, Wien=Vienna, Rom=Rome, Prag=Prague"),
    "place": _pairs("""im Park=in the park, am Bahnhof=at the station, im Büro=at the office,
        zu Hause=at home, vor dem Kino=outside the cinema, in der Küche=in the kitchen"""),
}
FRAMES = [
    ("{who} hat {number} {things} gekauft.", "{who} bought {number} {things}."),
    ("Morgen muss {who} {number} {things} verkaufen.", "Tomorrow {who} has to sell {number} {things}."),
    ("Ich weiß, dass {who} {number} {things} braucht.", "I know that {who} needs {number} {things}."),
    ("Hat {who} {place} {number} {things} gefunden?", "Did {who} find {number} {things} {place}?"),
    ("{date} hat {who} {number} {things} bestellt.", "{date}, {who} ordered {number} {things}."),
    ("{who} fährt {date} nach {city}.", "{who} is going to {city} {date}."),
    ("{who} ist {date} in {city} geboren.", "{who} was born in {city} {date}."),
    ("Ich glaube, dass {who} {date} nach {city} fliegt.", "I think that {who} is flying to {city} {date}."),
    ("Der Zug kommt {date} um {time} in {city} an.", "The train arrives in {city} at {time} {date}."),
    ("Um {time} wartet {who} {place}.", "At {time}, {who} is waiting {place}."),
    ("Kann {who} um {time} {place} sein?", "Can {who} be {place} at {time}?"),
    ("Es ist {time}, und {who} ist noch {place}.", "It is {time}, and {who} is still {place}."),
]


def _fill(frame: Pair, count: int, rng: random.Random) -> list[Pair]:
    """`count` distinct fillings of a frame; each is an integer with one digit for each slot."""
    names = re.findall(r"{(\w+)}", frame[0])
    pairs = []
    for code in rng.sample(range(math.prod(len(SLOTS[name]) for name in names)), count):
        german, english = {}, {}
        for name in names:
            code, digit = divmod(code, len(SLOTS[name]))
            german[name], english[name] = SLOTS[name][digit]
        de, en = frame[0].format_map(german), frame[1].format_map(english)
        pairs.append((de[0].upper() + de[1:], en[0].upper() + en[1:]))
    return pairs


def phrase_pairs(count: int, seed: int) -> list[Pair]:
    """`count` (German, English) pairs in random order, with no German sentence twice."""
    if not 0 <= count <= MAX_PAIRS:
        raise LoomletError(f"Cannot make {count:,} distinct phrases; ask for between 0 and {MAX_PAIRS:,}.")
    rng, share = random.Random(seed), math.ceil(count / len(FRAMES))
    return rng.sample([pair for frame in FRAMES for pair in _fill(frame, share, rng)], count)
