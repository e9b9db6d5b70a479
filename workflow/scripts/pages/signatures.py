"""Define the types that the API's signatures name, but that its modules do not export."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from typing import Any, TypeAliasType, get_args


def describe_types(page: str) -> str:
    """Return an entry in reStructuredText for each such type, given the API's page."""
    public = []
    for name in re.findall(r"^\.\. automodule:: (\S+)", page, re.MULTILINE):
        module = import_module(name)
        public += [getattr(module, member) for member in getattr(module, "__all__", [])]
    bases = []  # whose members the page shows as inherited
    for module, name in re.findall(r"^\.\. autoclass:: (\S+)\.(\w+)", page, re.MULTILINE):
        public.append(getattr(import_module(module), name))
        bases += [base for base in public[-1].__mro__ if base.__module__.startswith("svybayes")]
    found = {kind for member in public + bases for hint in _hints(member) for kind in _ours(hint)}
    unexported = [kind for kind in found if not any(kind is member for member in public)]
    entries = map(_entry, sorted(unexported, key=lambda kind: (kind.__name__, kind.__module__)))
    return "\n\n".join([".. py:currentmodule:: None", *entries])


def _hints(member: Any) -> Iterator[Any]:
    """Give the annotations of a function, or of a class's attributes and public methods."""
    if isinstance(member, property | cached_property):
        member = member.fget if isinstance(member, property) else member.func
    member = getattr(member, "__func__", member)  # of a class method
    if inspect.isclass(member) or inspect.isfunction(member):
        hints = inspect.get_annotations(member)
        yield from (hint for name, hint in hints.items() if not name.startswith("_"))
    if inspect.isclass(member):
        for name in vars(member):
            if name == "__init__" or not name.startswith("_"):
                yield from _hints(vars(member)[name])


def _ours(hint: Any) -> Iterator[Any]:
    """Give the aliases and classes of svybayes that an annotation is made of."""
    is_alias = isinstance(hint, TypeAliasType)
    if (is_alias or inspect.isclass(hint)) and hint.__module__.startswith("svybayes"):
        yield hint
    parts = hint if isinstance(hint, list) else get_args(hint)  # a Callable's arguments are a list
    for part in [hint.__value__] if is_alias else parts:
        yield from _ours(part)


def _entry(kind: Any) -> str:
    if isinstance(kind, TypeAliasType):
        meaning = re.sub(r"\b[a-z_][\w.]*\.(?=\w)", "", str(kind.__value__))  # less the modules
        return f".. py:class:: {kind.__name__}\n\n   Stands for ``{meaning}``."
    summary = " ".join(inspect.getdoc(kind).partition("\n\n")[0].split())
    return f".. py:class:: {kind.__name__}\n   :module: {kind.__module__}\n\n   {summary}"
