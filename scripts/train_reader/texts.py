"""What the generated lines say."""

from pathlib import Path
from random import Random
from string import ascii_lowercase, ascii_uppercase, digits

_WORDS = Path(__file__).with_name("words.txt").read_text().split()
_SHORT_WORDS = ["a", "no", "the", "of", "and", "to", "is", "your", "in", "this", "so", "it", "for"]


def _followers() -> dict[str, list[str]]:
    """After each letter and each pair of letters, the letters that come next in `_WORDS`."""
    followers: dict[str, list[str]] = {}
    for padded in (f"  {word} " for word in _WORDS):
        for at in range(2, len(padded)):
            for length in (1, 2):
                followers.setdefault(padded[at - length : at], []).append(padded[at])
    return followers


_FOLLOWERS = _followers()


def word(rng: Random) -> str:
    """Mostly invented, so that the reader learns how letters follow each other, but no words."""
    roll = rng.random()
    if roll < 0.1:
        return "".join(rng.choices(ascii_lowercase, k=rng.randint(2, 7)))
    if roll < 0.2:
        return rng.choice(_WORDS)
    text = " "
    while len(text) < 10 and (text == " " or text[-1] != " "):
        context = text[-rng.choice((1, 2, 2, 2)) :]
        text += rng.choice(_FOLLOWERS[context if context in _FOLLOWERS else text[-1]])
    return text.strip() if len(text) > 4 else word(rng)


def figures(rng: Random, count: int) -> str:
    text = rng.choices(digits, (10, 13, 11, 9, 10, 10, 9, 13, 11, 11), k=count)
    if count > 1 and rng.random() < 0.15:
        zeros = rng.randint(1, min(3, count - 1))
        text[-zeros:] = "0" * zeros
    return "".join(text)


def number(rng: Random) -> str:
    roll = rng.random()
    if roll < 0.52:
        text = figures(rng, rng.choice((2, 2, 2, 3, 3, 3, 4, 4, 5, 6)))
    else:
        whole = figures(rng, rng.choice((1, 1, 2, 2, 3))) if roll < 0.92 else "0"
        text = whole + rng.choice("..,") + figures(rng, rng.choice((1, 1, 2, 2, 3, 3)))
        if rng.random() < 0.05:
            text = whole + rng.choice(".,") + figures(rng, 1) + "00"
    return rng.choices(("", "-", "+"), (92, 7, 1))[0] + text


def amount(rng: Random) -> str:
    text = figures(rng, rng.randint(1, 3)) + rng.choice(("", "", ".", ".", ".", ",", " "))
    text += figures(rng, 3) if rng.random() < 0.85 else "000"
    before = rng.choices(("", "$", "€", "£", "=", "#"), (20, 2, 1, 1, 1, 1))[0]
    after = rng.choices(("", ".", "-", ".-", "=", "€", "%", ".00"), (12, 3, 2, 3, 2, 1, 1.5, 1))[0]
    return before + text + after


def date_or_time(rng: Random) -> str:
    width = rng.choice(("", "02"))
    if rng.random() < 0.35:
        return f"{rng.randrange(24):{width}}:{rng.randrange(60):02}"
    year = rng.choice((f"{rng.randrange(100):02}", str(rng.randint(1900, 2060))))
    parts = [f"{rng.randint(1, 31):{width}}", f"{rng.randint(1, 12):{width}}", year]
    return rng.choice("///.-").join(rng.choice((parts, parts, parts, parts[::-1], parts[:2])))


def arithmetic(rng: Random) -> str:
    def term() -> str:
        roll = rng.random()
        if roll < 0.1:
            return figures(rng, 1) + rng.choice("..,") + figures(rng, rng.randint(1, 2))
        if roll < 0.18:
            return "1"
        return figures(rng, rng.choice((1, 1, 1, 1, 2, 2, 3, 3, 4))) + rng.choice("xxxyyabn") * (
            roll > 0.97
        )

    def sign() -> str:
        return rng.choices("+-×÷/*=,", (10, 6, 6, 3.5, 2.5, 0.6, 1.5, 2))[0]

    text = term() + sign() + term() if rng.random() < 0.93 else term()
    for _ in range(rng.choice((0, 0, 1, 1, 2))):
        text = f"({text})" if rng.random() < 0.55 else text
        other = term() if rng.random() < 0.85 else f"({term()}{sign()}{term()})"
        text = rng.choice((text + sign() + other, other + sign() + text))
    if rng.random() < 0.16:
        return f"({rng.choice((text, term()))})"
    return text + ("=" + "-" * (rng.random() < 0.15) + term()) * (rng.random() < 0.35)


def capitals(rng: Random) -> str:
    text = word(rng)
    if rng.random() < 0.2:
        text = text[:6] + rng.choice("    --'.@") + word(rng)[:6]
    slips = rng.choice(("i", "in", "ie", "nr", "dbh", "aem")) * (rng.random() < 0.12)
    return "".join(c if c in slips and at else c.upper() for at, c in enumerate(text))


def phrase(rng: Random) -> str:
    words = [rng.choice((str, str, str.title))(word(rng)) for _ in range(rng.choice((1, 1, 2, 2)))]
    if rng.random() < 0.3:
        words.insert(
            rng.randint(0, len(words)), rng.choice((figures(rng, 2), "&", "I", *_SHORT_WORDS))
        )
    text = " ".join(words) + rng.choices(["", *".,:?!", "'s"], (24, 2, 2, 2, 2, 2, 1))[0]
    return f"({text})" if rng.random() < 0.03 else text


def code(rng: Random) -> str:
    def letters(count: int) -> str:
        return "".join(rng.choices(ascii_uppercase, k=count))

    return rng.choice(
        (
            letters(rng.randint(2, 3)) + rng.choice(("", "-", " ", "/")) + figures(rng, 4),
            figures(rng, rng.randint(1, 4)) + " " + word(rng).upper()[:7],
            word(rng).upper()[:7] + rng.choice((" ", ". ", ", ")) + figures(rng, 3),
            rng.choice((str, str.upper))(f"{word(rng)[:4]}@{word(rng)[:4]}.{word(rng)[:3]}"),
            " ".join(figures(rng, rng.randint(1, 3)) for _ in range(3)),
            figures(rng, rng.randint(7, 10)),
            figures(rng, rng.randint(5, 8)),
            figures(rng, 3) + "-" + figures(rng, 4),
            figures(rng, rng.randint(1, 3)) + rng.choice(("kg", "cm", "m", "%", "A", "h")),
            letters(rng.randint(2, 7)),
        )
    )


def single(rng: Random) -> str:
    """Alone, a ring is a zero, a stroke is a one, and a c or an s is a capital."""
    kinds = digits, ascii_uppercase.replace("O", "").replace("I", ""), "abdefghmnrty", "---+?=%&#@$"
    return rng.choice(rng.choices(kinds, (20, 7, 1, 1))[0])


def caption(rng: Random, words: int = 1) -> str:
    text = " ".join(word(rng)[:7] for _ in range(words))
    return rng.choice((str.upper, str.upper, str.title))(text) + rng.choice((":", " :", ""))


def heading(rng: Random) -> str:
    """Often of letters that show their case only by their size."""
    rest = "".join(rng.choices("cooossuvwxzpk", k=rng.randint(1, 3)))
    text = rng.choice((word(rng)[:6], rng.choice(ascii_lowercase) + rest))
    return rng.choice((str.title, str.title, str.title, str.upper))(text)


_KINDS = {
    number: 29,
    amount: 11,
    date_or_time: 4,
    arithmetic: 12,
    capitals: 22,
    phrase: 9,
    heading: 6,
    code: 6,
    single: 20,
    lambda rng: "": 3,
}


def text(rng: Random) -> str:
    return rng.choices(list(_KINDS), list(_KINDS.values()))[0](rng)
