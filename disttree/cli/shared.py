"""Options that wrap a whole command: its config, storage, log and report, and how it reads files."""

import functools
import inspect
import json
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any

import typer

from disttree import __version__
from disttree._io import check_file_output, replacing_file, reporting, storage
from disttree.cli.config import apply_config
from disttree.cli.messages import failure, logging_at
from disttree.cli.options import option
from disttree.cli.reading import reading_options
from disttree.errors import DisttreeError, InputError, redacted


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"


@contextmanager
def _settings(
    config: Annotated[
        str | None, option("FILE.toml", "Take options from here.", callback=apply_config, is_eager=True)
    ] = None,
    storage_option: Annotated[
        list[str] | None, option("KEY=VALUE", "For URLs; KEY:=JSON for others.")
    ] = None,
    log_level: Annotated[LogLevel | None, typer.Option(case_sensitive=False, help="Log, with times.")] = None,
) -> Iterator[None]:
    with storage.using(dict(map(_storage_pair, storage_option or ()))), logging_at(log_level):
        yield


def _storage_pair(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    with suppress(ValueError):
        if key and equals:
            is_json = key.endswith(":") or value in ("true", "false")
            return key.removesuffix(":"), json.loads(value) if is_json else value
    raise InputError("A --storage-option is neither KEY=VALUE nor KEY:=JSON. Mend it.")  # it may be a secret


@contextmanager
def _reported(
    command: str,
    report: Annotated[str | None, option("FILE", "Write a JSON report of the run, even if it fails.")] = None,
) -> Iterator[None]:
    if report is not None:
        check_file_output(report)
    began = time.perf_counter()
    started = datetime.now(UTC).isoformat("T", "seconds")
    head = {"command": command, "version": __version__, "started": started}

    def write(**outcome: object) -> None:
        if report is not None:
            with replacing_file(report) as staging:
                whole = head | outcome | facts | {"seconds": round(time.perf_counter() - began, 3)}
                staging.write_text(json.dumps(whole, indent=2) + "\n")

    with reporting() as facts:
        try:
            yield
        except BaseException as error:
            message, code = failure(error)
            with suppress(DisttreeError):  # the first error is the one to show
                write(status="failed", exit_code=code, error=redacted(message))
            raise
        write(status="done", exit_code=0)


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """A command that has a parameter `reading` reads data, and gets the options for that too."""
    own = dict(inspect.signature(command).parameters)
    reads = own.pop("reading", None) is not None
    groups: list[Any] = [reading_options, _reported, _settings] if reads else [_settings]
    added = {
        group: [each for each in inspect.signature(group).parameters.values() if each.default is None]
        for group in groups
    }

    @functools.wraps(command)
    def wrapped(**arguments: Any) -> None:
        given = {group: {each.name: arguments.pop(each.name) for each in added[group]} for group in groups}
        with ExitStack() as stack:
            stack.enter_context(_settings(**given[_settings]))
            if reads:
                _require_own_file(given[_reported]["report"], arguments)
                stack.enter_context(_reported(command.__name__, **given[_reported]))
                arguments["reading"] = reading_options(**given[reading_options])
            command(**arguments)

    parameters = [*own.values(), *(each for group in groups for each in added[group])]
    wrapped.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapped.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapped


def _require_own_file(report: str | None, arguments: dict[str, Any]) -> None:
    inputs = [path for name in ("data", "validate", "held_out") for path in arguments.get(name) or ()]
    files = map(arguments.get, ("model", "old", "against", "continue_from", "out"))
    others = filter(None, [*files, *inputs])
    if report and any(storage.Location.of(report).holds(storage.Location.of(path)) for path in others):
        raise InputError(
            f"Writing the report to {report} would replace another file of this run. Choose another."
        )
