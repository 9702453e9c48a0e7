"""The registry of notices against every code that the source can give."""

import ast
import re
import runpy
from pathlib import Path

from propensa.notices import CODES

ROOT = Path(__file__).parents[1]
CLASSES = ("InputError", "NotFound", "Conflict", "Gone", "QueueFull")
FROM_STATUS_NAMES = {"bad_request", "method_not_allowed"}


def _texts(node):
    """The strings that an expression can be."""
    if isinstance(node, ast.IfExp):
        return _texts(node.body) | _texts(node.orelse)
    return {node.value} if isinstance(node, ast.Constant) and isinstance(node.value, str) else set()


def _takers(tree):
    """Where `code` stands among the arguments of each function and class that takes one."""
    for node in ast.walk(tree):
        methods = (
            [part for part in node.body if isinstance(part, ast.FunctionDef)] if type(node) is ast.ClassDef else []
        )
        for function in [node] if isinstance(node, ast.FunctionDef) else [m for m in methods if m.name == "__init__"]:
            names = [argument.arg for argument in function.args.args if argument.arg != "self"]
            if "code" in names:
                yield node.name, names.index("code")


def _given(node, takers):
    """What this call or assignment gives to something named `code`."""
    if isinstance(node, ast.Call):
        position = takers.get(ast.unparse(node.func).rpartition(".")[2], len(node.args))
        yield from node.args[position : position + 1]
        yield from (keyword.value for keyword in node.keywords if keyword.arg == "code")
    elif isinstance(node, ast.Assign):
        target = node.targets[0]
        values = [node.value.body, node.value.orelse] if isinstance(node.value, ast.IfExp) else [node.value]
        for value in values:
            both = isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple)
            pairs = zip(target.elts, value.elts, strict=False) if both else [(target, value)]
            yield from (given for name, given in pairs if ast.unparse(name) == "code")


def codes_by_file():
    folders = ("propensa", "service", "worker", "store")
    trees = {path: ast.parse(path.read_text()) for folder in folders for path in (ROOT / folder).rglob("*.py")}
    shared = dict.fromkeys(CLASSES, 0) | {name: at for tree in trees.values() for name, at in _takers(tree)}
    found = {}
    for path, tree in trees.items():
        takers = shared | dict(_takers(tree))
        given = [value for node in ast.walk(tree) for value in _given(node, takers)]
        codes = {code for value in given for code in _texts(value) if re.fullmatch("[a-z_]+", code)}
        found[path.relative_to(ROOT).as_posix()] = codes
    return found


def test_the_registry_holds_exactly_the_codes_in_the_source():
    assert set(CODES) == set().union(*codes_by_file().values()) | FROM_STATUS_NAMES


def test_the_codes_page_is_the_one_that_the_registry_gives():
    page = runpy.run_path(ROOT / "docs/codes.py")["page"]()
    assert (ROOT / "docs/codes.md").read_text() == page, "Run: python docs/codes.py"
    assert all(f"| `{code}` |" in page for code in CODES)
