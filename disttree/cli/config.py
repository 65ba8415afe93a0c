"""Take a command's defaults from a TOML file. Options on the command line win."""

import difflib
import json
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

import typer

from disttree._io import Location
from disttree.algorithms.parameters import our_name
from disttree.errors import InputError, PathNotFoundError, reason

_OWN_KEYS = "disttree.own_keys"
_ALIASES = {"storage_options": "storage_option"}
_NOT_SHARED = {
    # What these write on the side would replace the model, the predictions or what was exported.
    "out": ("evaluate", "importance", "dependence", "errors", "diff", "explain"),
    # A test of the rows that a model is judged on is no test of the rows that it then scores.
    "require": ("predict", "explain"),
}


def apply_config(context: typer.Context, path: str | None) -> str | None:
    """A key at the top serves each command that has the option; a table named after a command, that one."""
    if path is None:
        return None
    commands: Mapping[str, Any] = getattr(context.find_root().command, "commands", {})
    document = _read(path)
    tables = {name: document.pop(name) for name in commands if isinstance(document.get(name), dict)}
    options = {name: dict(_options(command)) for name, command in commands.items()}
    _require_known(path, document, {key for each in options.values() for key in each}, "any command")
    for name, table in tables.items():
        _require_known(path, table, set(options[name]), f"`{name}`")
    command = context.info_name or ""
    shared = {key: each for key, each in document.items() if command not in _NOT_SHARED.get(_plain(key), ())}
    own, given = options[command], shared | tables.get(command, {})
    context.meta[_OWN_KEYS] = set(map(_plain, tables.get(command, {})))
    context.default_map = {
        option.name: _as_typed(value, option, f"`{key}` in {path}")
        for key, value in given.items()
        if (option := own.get(_plain(key))) is not None
    }
    return path


def is_shared(context: typer.Context, name: str) -> bool:
    """Whether this option's value came from the top of a config file, where it serves other commands too."""
    source = context.get_parameter_source(name)
    return source is not None and source.name == "DEFAULT_MAP" and name not in context.meta.get(_OWN_KEYS, ())


def _read(path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(Location.of(path).read().decode("utf-8-sig"))
    except FileNotFoundError as error:
        raise PathNotFoundError(f"There is no config file {path}. Check the path.") from error
    except (tomllib.TOMLDecodeError, UnicodeError, IsADirectoryError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {reason(error)}. Mend it.") from error


def _plain(key: str) -> str:
    name = key.lstrip("-").replace("-", "_").lower()
    return _ALIASES.get(name, name)


def _options(command: Any) -> Iterator[tuple[str, Any]]:
    flags = ((_plain(flag), option) for option in command.params for flag in option.opts)
    return ((name, option) for name, option in flags if name != "config" and len(name) > 1)


def _require_known(path: str, table: Mapping[str, Any], known: set[str], whose: str) -> None:
    for key in table:
        if _plain(key) not in known:
            raise InputError(f"In {path}, `{key}` is not an option of {whose}. {_fix(key, known)}")


def _fix(key: str, known: set[str]) -> str:
    if ours := our_name(key, sorted(known)):
        return f"Here it is called `{ours}`."
    nearest = difflib.get_close_matches(_plain(key), known, n=1)
    return f"Did you mean `{nearest[0]}`?" if nearest else "Remove it."


def _as_typed(value: Any, option: Any, where: str) -> Any:
    """As text, so that it is checked just as it would be on the command line."""
    if isinstance(value, dict) and option.name == "storage_option":
        return [
            f"{key}={each}" if isinstance(each, str) else f"{key}:={json.dumps(each)}"
            for key, each in value.items()
        ]
    if isinstance(value, dict) and option.name == "class_weight":
        return _pairs(value)
    if isinstance(value, dict) and option.name == "monotonic_cst":
        return _directions(value)
    if isinstance(value, list) and option.name == "interaction_cst":
        return ";".join(",".join(map(str, each)) if isinstance(each, list) else str(each) for each in value)
    if isinstance(value, dict) and option.name == "grid":
        lists = {key: each if isinstance(each, list) else [each] for key, each in value.items()}
        return [f"{key}={_quoted(_as_candidate(key, each))}" for key in lists for each in lists[key] or [""]]
    takes_many = option.multiple or option.nargs == -1
    if isinstance(value, dict) or (isinstance(value, list) and not takes_many):
        raise InputError(f"{where} is a list or a table. Give it a single value.")
    if isinstance(value, list):
        return [_quoted(str(each)) if option.metavar == "A,B" else str(each) for each in value]
    return [str(value)] if takes_many else str(value)


def _as_candidate(key: str, value: Any) -> str:
    if not isinstance(value, dict):
        return str(value)
    return _directions(value) if _plain(key) == "monotonic_cst" else _pairs(value)


def _directions(table: Mapping[str, Any]) -> str:
    return ",".join(f"{key}={each}" for key, each in table.items())


def _pairs(table: Mapping[str, Any]) -> str:
    return ",".join(_quoted(f"{key}={each}") for key, each in table.items())


def _quoted(item: str) -> str:
    return '"' + item.replace('"', '""') + '"'
