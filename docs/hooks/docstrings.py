"""Show mkdocstrings the public API as `help()` sees it.

Griffe, which reads the source for mkdocstrings, would miss what is only there at run time: the parameters of
the Spark classes, methods that a class borrows by assignment, and members that come from other libraries.
"""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Any

import griffe

import disttree

log = griffe.get_logger("griffe")

MODULES = ("errors", "impurity", "mlflow", "spark")
_RESULTS = ("Evaluation", "PartialDependence", "PermutationImportance")  # which users never construct
_LIBRARIES = {"sklearn": "scikit-learn", "pyspark": "pyspark"}
_KINDS = dict(zip(type(inspect.Parameter.KEYWORD_ONLY), griffe.ParameterKind, strict=True))


class PublicApi(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        for name in sorted({*disttree.__all__} - {*MODULES}):
            pkg.set_member(name, _described(name, getattr(disttree, name)))
        for name in MODULES:
            module, shown = import_module(f"disttree.{name}"), pkg.members[name]
            shown.members.clear()
            shown.docstring = _docstring(name, module)
            for member in _public_names(module):
                shown.set_member(member, _described(member, getattr(module, member)))


def _public_names(module: ModuleType) -> list[str]:
    errors = [
        name for name, each in vars(module).items() if inspect.isclass(each) and issubclass(each, Exception)
    ]
    # Spark's estimators come before their models.
    return sorted(getattr(module, "__all__", errors), key=lambda name: name.endswith("Model"))


def _described(name: str, value: Any) -> griffe.Object:
    if isinstance(value, property | cached_property):
        attribute = griffe.Attribute(name, docstring=_docstring(name, value))
        attribute.labels.add("property")
        return attribute
    if not inspect.isclass(value):
        return griffe.Function(name, parameters=_parameters(value), docstring=_docstring(name, value))
    described = griffe.Class(name, docstring=_docstring(name, value))
    if issubclass(value, Exception):
        _add_text(described, f"It is a subclass of {_listed(base.__name__ for base in value.__bases__)}.")
        return described
    sections = described.docstring.parsed
    if name in _RESULTS:
        sections[:] = [each for each in sections if each.kind.value != "parameters"]
    if any(each.kind.value == "parameters" for each in sections):
        described.set_member("__init__", griffe.Function("__init__", parameters=_parameters(value)))
    _add_members(described, value)
    return described


def _add_members(described: griffe.Class, kind: type) -> None:
    """Ours in full, wherever they are inherited from; another library's by name."""
    sections = described.docstring.parsed
    covered = {
        each.name for one in sections if one.kind.value in ("attributes", "parameters") for each in one.value
    }
    # The Spark classes have a getter and a setter for each parameter.
    declared = getattr(kind, "_declared", dict)()
    covered |= {
        *declared,
        *(verb + name[0].upper() + name[1:] for name in declared for verb in ("get", "set")),
    }
    borrowed: dict[str, list[str]] = {}
    for name, value in _members(kind):
        if name in covered or not (callable(value) or isinstance(value, property | cached_property)):
            continue
        function = getattr(value, "fget", None) or getattr(value, "func", value)
        library = function.__module__.partition(".")[0]
        if library == "disttree":
            described.set_member(name, _described(name, value))
        else:
            borrowed.setdefault(_LIBRARIES[library], []).append(name)
    for library, names in borrowed.items():
        _add_text(described, f"From {library} it inherits {_listed(names)}.")


def _members(kind: type) -> Iterator[tuple[str, Any]]:
    return ((name, value) for name, value in inspect.getmembers(kind) if not name.startswith("_"))


def _add_text(described: griffe.Class, text: str) -> None:
    described.docstring.parsed.append(griffe.DocstringSectionText(text))


def _listed(names: Iterator[str] | list[str]) -> str:
    *first, last = (f"`{name}`" for name in names)
    return f"{', '.join(first)} and {last}" if first else last


def _parameters(function: Any) -> griffe.Parameters:
    return griffe.Parameters(
        *(
            griffe.Parameter(name, kind=_KINDS[each.kind], default=_default(each))
            for name, each in inspect.signature(function).parameters.items()
            if name != "self"
        )
    )


def _default(parameter: inspect.Parameter) -> str | None:
    if parameter.default is parameter.empty:
        return None
    return "..." if callable(parameter.default) else repr(parameter.default)


def _docstring(name: str, value: Any) -> griffe.Docstring:
    if not value.__doc__:
        log.warning("`%s` is public, but has no docstring.", name)
    docstring = griffe.Docstring(value.__doc__ or "", parser="numpy")
    for section in docstring.parsed:
        for parameter in section.value if section.kind.value == "parameters" else ():
            # Griffe takes the first of several choices for the default, and drops what follows them.
            if line := re.search(rf"^{re.escape(parameter.name)} : (.+)$", docstring.value, re.MULTILINE):
                parameter.annotation, _, parameter.value = line[1].partition(", default=")
    return docstring
