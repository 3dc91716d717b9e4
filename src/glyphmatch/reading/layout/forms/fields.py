"""The fields of a form, as its YAML file describes them."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from math import inf, isfinite
from pathlib import Path
from typing import Any

import yaml

from glyphmatch.errors import GlyphmatchError
from glyphmatch.reading.layout.region import Box
from glyphmatch.reading.syntax import TYPES, Syntax

RESERVED_NAMES = ("file", "page", "check", "exact")
"""The other columns of a form's CSV."""

_SETTINGS = ("box", "page", "type", "pattern", "choices", "length", "min", "max")
_SMALLEST_SIDE, _LONGEST_VALUE = 4, 200


@dataclass(frozen=True)
class Field:
    name: str
    box: Box
    """In pixels of the template."""
    page: int = 1
    type: str | None = None
    pattern: str | None = None
    choices: tuple[str, ...] = ()
    length: int | None = None
    min: float | None = None
    max: float | None = None

    @property
    def is_tick(self) -> bool:
        return self.type == "tick"

    @property
    def allows_spaces(self) -> bool:
        if self.choices:
            return any(" " in choice for choice in self.choices)
        if self.type is None and self.pattern:
            return bool(re.search(r" |\\s|\.[*+{]", self.pattern))
        return self.type in (None, "capitals")

    def syntax(self, charset: Collection[str] | None = None, is_one_word: bool = False) -> Syntax:
        """What steers the recogniser. `accepts` checks the rest."""
        pattern, has_words = self.pattern, self.allows_spaces and not is_one_word
        if self.choices:
            spellings = {spelling for choice in self.choices for spelling in _cases(choice)}
            pattern = "|".join(map(re.escape, sorted(spellings)))
        elif self.length and not pattern:
            pattern = (r"(?:\S ?)" if has_words else r"\S") + f"{{{self.length}}}"
        elif not (has_words or pattern or self.type):
            pattern = r"\S+"
        # The print is gone already, so neat writing must not be left out as a caption.
        return Syntax(self.type, pattern, charset, is_one_value=bool(pattern) or not has_words)

    def choice_for(self, text: str) -> str | None:
        """The choice that the text spells, in any letter case."""
        same = (choice for choice in self.choices if choice.casefold() == text.casefold())
        return text if text in self.choices else next(same, None)

    def accepts(self, text: str) -> bool:
        if self.choices and text not in self.choices:
            return False
        if self.pattern and not Syntax(pattern=self.pattern).fits(text):
            return False
        if self.length and len(text.replace(" ", "")) != self.length:
            return False
        if self.min is None and self.max is None:
            return True
        low, high = -inf if self.min is None else self.min, inf if self.max is None else self.max
        return any(low <= number <= high for number in _numbers(text))


def _numbers(text: str) -> Iterator[float]:
    """What the text may mean: in 1,500 the comma could part decimals or thousands."""
    for decimal, thousands in (".,", ",."):
        whole = rf"[1-9]\d{{0,2}}([{thousands}]\d{{3}})+|\d*"
        if re.fullmatch(rf"[-+]?(?=.*\d)({whole})([{decimal}]\d*)?", text):
            yield float(text.replace(thousands, "").replace(decimal, "."))


def _cases(choice: str) -> set[str]:
    """A word is written in any case, but a lone small letter is too like other characters."""
    others = (choice.lower(), choice.capitalize()) if len(choice) > 1 else ()
    return {choice, choice.upper(), *others}


class _Loader(yaml.BaseLoader):
    """Keeps `no`, `01` and `1.50` as typed, and refuses a name that is given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, "a name is given twice", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_definition(path: Path) -> tuple[Path, list[Field]]:
    """The template's file and the fields."""
    content = path.read_bytes()
    try:
        definition = yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        raise GlyphmatchError(_syntax_error(path, content, error)) from None
    except (yaml.YAMLError, RecursionError):
        raise GlyphmatchError(
            f"{path} is not YAML in UTF-8; `glyphmatch form TEMPLATE` drafts a form's file."
        ) from None
    if not isinstance(definition, dict):
        raise GlyphmatchError(f"{path} must have the two keys template and fields.")
    for key in definition.keys() - {"template", "fields"}:
        raise GlyphmatchError(
            f"{path} has {key!r} beside template and fields; indent it if it is a field."
        )
    template, fields = definition.get("template"), definition.get("fields")
    if not template or not isinstance(template, str):
        raise GlyphmatchError(f"{path} must name an image or a PDF, as in `template: blank.pdf`.")
    if not fields or not isinstance(fields, dict):
        raise GlyphmatchError(
            f"{path} must have lines like `name: {{box: [10, 10, 200, 50]}}` under `fields:`."
        )
    parsed: dict[str, Field] = {}
    for name, settings in fields.items():
        try:
            if name.strip().casefold() in (*parsed, *RESERVED_NAMES):
                raise GlyphmatchError("another column of the output has that name.")
            parsed[name.strip().casefold()] = _field(name.strip(), settings)
        except GlyphmatchError as error:
            raise GlyphmatchError(f"{path}, field {name!r}: {error}") from None
    return path.parent / Path(template).expanduser(), list(parsed.values())


def _syntax_error(path: Path, content: bytes, error: yaml.MarkedYAMLError) -> str:
    """Names the field by the nearest line that is indented as the first field is."""
    mark = error.context_mark if "flow" in (error.context or "") else error.problem_mark
    number = mark.line + 1 if mark else 1
    above = "\n".join(content.decode(errors="replace").splitlines()[:number])
    keys = re.findall(r"^([ \t]+)([^\s:#][^:\n]*):", above, re.MULTILINE)
    names = [name for indent, name in keys if len(indent) <= len(keys[0][0])]
    place = f"{path}, line {number}" + (f", field {names[-1]!r}" if names else "")
    hint = " Put a pattern in single quotes." if "pattern" in above.rpartition("\n")[2] else ""
    return f"{place}: {error.problem}.{hint}"


def _field(name: str, settings: Any) -> Field:
    if not name or "," in name or name.endswith("?"):
        raise GlyphmatchError("a name must not be empty, hold a comma or end with ?.")
    if not isinstance(settings, dict):
        raise GlyphmatchError("it needs settings, as in {box: [left, top, right, bottom]}.")
    for key in (key for key in settings if key not in _SETTINGS):
        guess = get_close_matches(key.lower(), _SETTINGS, 1)
        hint = f"did you mean {guess[0]}?" if guess else f"there are {', '.join(_SETTINGS)}."
        raise GlyphmatchError(f"{key!r} is not a setting; {hint}")
    kind, pattern = settings.get("type"), settings.get("pattern")
    if kind is not None and (kind := str(kind).lower()) not in (*TYPES, "tick"):
        raise GlyphmatchError(f"type must be one of {', '.join(TYPES)}, tick, not {kind!r}.")
    if pattern is not None and not (pattern and isinstance(pattern, str)):
        raise GlyphmatchError("pattern must be a regular expression in single quotes.")
    if kind == "tick" and (extra := sorted(settings.keys() - {"box", "page", "type"})):
        raise GlyphmatchError(f"a tick cannot have {extra[0]}.")
    low, high = (_number(key, settings[key]) if key in settings else None for key in ("min", "max"))
    if low is not None or high is not None:
        if kind not in (None, "integer", "number"):
            raise GlyphmatchError(f"min and max are for numbers, not for the type {kind}.")
        if low is not None and high is not None and low > high:
            raise GlyphmatchError(f"min, {low:g}, is above max, {high:g}.")
        kind = kind or "number"
    field = Field(
        name,
        _box(settings.get("box")),
        _count("page", settings.get("page", 1)),
        kind,
        pattern,
        _choices(settings["choices"]) if "choices" in settings else (),
        _count("length", settings["length"]) if "length" in settings else None,
        low,
        high,
    )
    if field.length and field.length > _LONGEST_VALUE:
        raise GlyphmatchError(f"length must be at most {_LONGEST_VALUE}.")
    if not field.is_tick:
        Syntax(pattern=pattern)
        field.syntax()
    for choice in field.choices:
        if not (field.accepts(choice) and any(map(field.syntax().fits, _cases(choice)))):
            raise GlyphmatchError(f"the choice {choice!r} does not fit its other settings.")
    return field


def _box(edges: Any) -> Box:
    if not isinstance(edges, list) or len(edges) != 4:
        raise GlyphmatchError("box must be four numbers, [left, top, right, bottom].")
    left, top, right, bottom = (round(_number("each edge of box", edge)) for edge in edges)
    if min(right - left, bottom - top) < _SMALLEST_SIDE:
        raise GlyphmatchError(
            "box must be [left, top, right, bottom] in pixels, not a width and height, "
            f"and at least {_SMALLEST_SIDE} pixels each way."
        )
    return left, top, right, bottom


def _choices(choices: Any) -> tuple[str, ...]:
    if not (
        isinstance(choices, list) and choices and all(c and isinstance(c, str) for c in choices)
    ):
        raise GlyphmatchError("choices must be a list, such as [A, B, C].")
    return tuple(choices)


def _number(name: str, value: Any) -> float:
    try:
        if isfinite(number := float(value)):
            return number
    except (TypeError, ValueError):
        pass
    raise GlyphmatchError(f"{name} must be a number, not {value!r}.")


def _count(name: str, value: Any) -> int:
    if (number := _number(name, value)) < 1 or number % 1:
        raise GlyphmatchError(f"{name} must be a whole number from 1, not {value!r}.")
    return int(number)
