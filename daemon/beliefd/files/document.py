"""A YAML file as plain mappings, lists and text, in which every part knows its line.

Every scalar stays text, so that `on`, `no` and `1` can be states; a schema turns text into numbers
and booleans where it expects them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from beliefd.files.problems import BadFileError, Place, Problem, read_text

Keys = tuple[str | int, ...]

MAX_BYTES = 16 << 20
MAX_NODES = 2_000_000  # counted after aliases are expanded
MAX_DEPTH = 60

_SYNTAX_HINTS = {
    "'\\t'": "Indent with spaces, not tabs.",
    "'`'": "Put an expression that starts with a backtick in double quotes.",
    "mapping values are not allowed": "Check the indentation, and quote text that holds a colon.",
    "expected <block end>": "Check the indentation, and put a whole expression in double quotes.",
    "expected ',' or": "Close every { and [, and quote text that holds a colon or a brace.",
}


class AlreadyToldError(Exception):
    """This part cannot be checked because of a mistake that is already on the list."""


def describe(part: object) -> str:
    if isinstance(part, str):
        return f'"{part[:80]}"'
    return "nothing" if part is None else "a mapping" if isinstance(part, dict) else "a list"


class Document:
    def __init__(self, text: str, file: str) -> None:
        self.file = file
        self.problems: list[Problem] = []
        self._lines: dict[Keys, int] = {(): 1}
        root = self._compose(text)
        if not isinstance(root, MappingNode):
            found = "is empty" if root is None else "is not a mapping"
            raise Place(file, 1).error(f'the file {found}. It should hold "key: value" lines.')
        self.data: dict[str, Any] = self._plain(root, ())

    @classmethod
    def read(cls, path: Path) -> "Document":
        return cls(read_text(path, MAX_BYTES), str(path))

    def place(self, keys: Keys) -> Place:
        known = next(keys[:end] for end in range(len(keys), -1, -1) if keys[:end] in self._lines)
        return Place(self.file, self._lines[known], ".".join(map(str, keys)))

    def complain(self, keys: Keys, message: str, under: str | None = None) -> None:
        """`under` is a key there whose line to give."""
        place = self.place(keys)
        self.problems.append(Problem(replace(place, line=self.place((*keys, under)).line) if under else place, message))

    @contextmanager
    def checking(self, keys: Keys) -> Iterator[None]:
        """Put a `ValueError` from the block on the list, as a mistake at `keys`, and go on."""
        try:
            yield
        except AlreadyToldError:
            pass
        except BadFileError as error:
            self.problems.extend(error.problems)
        except ValueError as error:
            self.complain(keys, str(error))

    def raise_problems(self) -> None:
        if self.problems:
            raise BadFileError(self.problems)

    def renamed(self, old: Keys, new: Keys) -> None:
        """Keep the lines of a part whose key was corrected."""
        for keys, line in list(self._lines.items()):
            if keys[: len(old)] == old:
                self._lines[new + keys[len(old) :]] = line

    def _compose(self, text: str) -> Any:
        try:
            return YAML(typ="base").compose(text)
        except MarkedYAMLError as error:
            hint = next((hint for sign, hint in _SYNTAX_HINTS.items() if sign in error.problem), "")
            if pasted := [number for number, line in enumerate(text.split("\n"), start=1) if "\xa0" in line]:
                hint += f" Line {pasted[0]} has a no-break space where a plain one may be meant."
            began = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
            message = f"this is not valid YAML: {error.problem}{began}. {hint}".strip()
            raise Place(self.file, error.problem_mark.line + 1).error(message) from None
        except YAMLError as error:
            raise Place(self.file).error(f"this is not valid YAML: {str(error).splitlines()[0]}.") from None
        except RecursionError:
            raise Place(self.file).error(f"it nests deeper than the limit of {MAX_DEPTH} levels.") from None

    def _plain(self, node: Node, keys: Keys) -> Any:
        if len(keys) > MAX_DEPTH:
            raise self.place(keys[:2]).error(f"it nests deeper than the limit of {MAX_DEPTH} levels.")
        if len(self._lines) > MAX_NODES:
            raise self.place(keys[:1]).error(f"its aliases expand past the limit of {MAX_NODES:,} values.")
        if isinstance(node, ScalarNode):
            return node.value if node.value or node.style else None
        if isinstance(node, SequenceNode):
            return [self._child(item, item, (*keys, index)) for index, item in enumerate(node.value)]
        entries = self._entries(node, keys, MAX_DEPTH)
        return {name: self._child(key, value, (*keys, name)) for name, (key, value) in entries.items()}

    def _child(self, marker: Node, node: Node, keys: Keys) -> Any:
        self._lines[keys] = marker.start_mark.line + 1
        return self._plain(node, keys)

    def _entries(self, node: Node, keys: Keys, merges_left: int) -> dict[str, tuple[Node, Node]]:
        """A mapping's keys and values, with those that `<<` merges into it."""
        own: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            place = Place(self.file, key.start_mark.line + 1, ".".join(map(str, keys)))
            if not isinstance(key, ScalarNode):
                raise place.error("a key must be plain text. Quote text that starts with { or [.")
            if key.value == "<<":
                for other in value.value if isinstance(value, SequenceNode) else [value]:
                    if not isinstance(other, MappingNode) or not merges_left:
                        raise place.error('"<<" must merge other mappings.')
                    merged = self._entries(other, keys, merges_left // 2) | merged
            elif key.value in own:
                first = own[key.value][0].start_mark.line + 1
                self.problems.append(Problem(place, f'"{key.value}" is already given on line {first}.'))
            else:
                own[key.value] = key, value
        return merged | own
