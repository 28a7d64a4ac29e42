"""Tell whether a function of knn_helpers is still the one that the shortcuts were proved against.

The test is on the function's statements. Trying it on sample inputs would miss an edit that only
some values show, such as skipping -999 or doubling the votes of one class. Comments, docstrings
and layout do not count. Any other function is simply called, so this decides speed, never answers.
"""

import ast
import linecache
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from types import CodeType
from typing import Any

# After changing one of these for good, bring its shortcuts into line, then copy its new checksum
# from the failure of tests/search/test_originals.py.
CHECKSUMS = {
    "squared_distances": 0xE1BC0240,
    "squared_manhattan": 0x658DC72B,
    "squared_cosine": 0xBD434DDF,
    "plain_search": 0x2073BA89,
    "nearest": 0xAE47A215,
    "equal_weights": 0x0E48E2A5,
    "inverse_weights": 0xEC249E56,
    "inverse_square_weights": 0xD4246D10,
    "weigh_neighbours": 0x8596515A,
    "tally": 0x7F964A6D,
    "vote": 0x129BE82B,
    "vote_nearest": 0x3663FB25,
    "average": 0xB113D949,
    "knn": 0x17122D3C,
    "classical_knn": 0x945ED701,
    "weighted_knn": 0x64472EB4,
}
# A function is unchanged only while these are. The algorithms' shortcuts look at each step apart.
CALLS = {
    "squared_cosine": ["squared_distances"],
    "nearest": ["plain_search"],
    "vote": ["tally"],
    "vote_nearest": ["tally"],
    "classical_knn": ["knn"],
    "weighted_knn": ["knn"],
}

# What each of our decorators wraps. `__wrapped__` would see through a student's decorator too.
BODIES: dict[Callable[..., Any], Callable[..., Any]] = {}
_checked: dict[int, tuple[CodeType, bool]] = {}  # by id, since hashing code is slow
_allowed = True


@contextmanager
def shortcuts_off() -> Iterator[None]:
    """Get every answer from the helper's own code, in all threads of this process."""
    global _allowed
    before, _allowed = _allowed, False
    try:
        yield
    finally:
        _allowed = before


def shortcuts_allowed() -> bool:
    return _allowed


def original_name(function: Any) -> str | None:
    """Which of the helper's functions this is, or None if it is another or has been edited."""
    function = body_of(function)
    code = getattr(function, "__code__", None)
    if not _allowed or code is None or code.co_name not in CHECKSUMS:
        return None
    if id(code) not in _checked:
        _checked[id(code)] = code, checksum(code) == CHECKSUMS[code.co_name]
    for name in CALLS.get(code.co_name, ()):
        if original_name(function.__globals__.get(name)) != name:
            return None
    return code.co_name if _checked[id(code)][1] else None


def body_of(function: Any) -> Any:
    """Without our decorator, or a partial that binds nothing."""
    if type(function) is partial and not (function.args or function.keywords):
        function = function.func
    return BODIES.get(function, function) if hasattr(function, "__code__") else function


def beside(function: Any, name: str) -> Any:
    """What a name means now in the module of one of the helper's functions."""
    return body_of(function).__globals__[name]


def checksum(code: CodeType) -> int | None:
    """Of a top-level function's source, or None if its file does not hold the code that runs."""
    linecache.checkcache(code.co_filename)
    definition = _definitions("".join(linecache.getlines(code.co_filename))).get(code)
    if definition is None:
        return None
    statements = definition.body[1:] if ast.get_docstring(definition) else definition.body
    return zlib.crc32("\n".join(map(ast.unparse, [definition.args, *statements])).encode())


@cache
def _definitions(source: str) -> dict[CodeType, ast.FunctionDef]:
    try:
        tree = ast.parse(source)
        module = compile(tree, "", "exec")
    except SyntaxError:  # saved in the middle of an edit
        return {}
    by_line = {
        (node.decorator_list[0] if node.decorator_list else node).lineno: node
        for node in tree.body
        if isinstance(node, ast.FunctionDef)
    }
    codes = [code for code in module.co_consts if isinstance(code, CodeType)]
    return {code: by_line[code.co_firstlineno] for code in codes if code.co_firstlineno in by_line}
