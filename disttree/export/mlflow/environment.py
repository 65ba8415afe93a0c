"""The files from which MLflow builds an environment to serve a model in.

disttree is on no package index, where its name could be a stranger's. So the requirements never name it:
they point to a wheel of the running code, inside the model's folder.
"""

import base64
import hashlib
import zipfile
from collections.abc import Iterator, Sequence
from importlib import metadata
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

import mlflow
import yaml  # type: ignore[import-untyped]
from mlflow.utils.environment import _process_pip_requirements, _PythonEnv
from packaging.requirements import Requirement
from packaging.version import Version

from disttree._version import __version__
from disttree.errors import InputError

CONDA_FILE, PYTHON_FILE = "conda.yaml", "python_env.yaml"
_WHEEL = f"wheels/disttree-{__version__}-py3-none-any.whl"

Requirements = str | Sequence[str] | None  # a file of them, or the lines


def write_environment(folder: Path, in_place: Requirements, extra: Requirements) -> None:
    """Requirements `in_place` of ours are written as they are, with no wheel."""
    own = None
    if in_place is None:
        needs = _dependencies()
        _write_wheel(folder / _WHEEL, needs)
        # The full mlflow limits the versions of pyarrow and others, so it may not install beside these.
        pins = (f"{each.name}=={Version(metadata.version(each.name)).public}" for each in needs)
        own = [f"mlflow-skinny=={mlflow.__version__}", *pins, _WHEEL]
    conda, requirements, constraints = _process_pip_requirements(own, in_place, extra)  # type: ignore[no-untyped-call]
    texts = {CONDA_FILE: yaml.safe_dump(conda), "requirements.txt": "\n".join(requirements)}
    texts |= {"constraints.txt": "\n".join(constraints)} if constraints else {}
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    _PythonEnv.current().to_yaml(folder / PYTHON_FILE)  # type: ignore[no-untyped-call]


def _dependencies() -> list[Requirement]:
    try:
        declared = map(Requirement, metadata.requires("disttree") or ())
    except metadata.PackageNotFoundError:
        raise InputError(
            "disttree runs from a folder and is not installed, so its dependencies are not known. "
            "Install it with pip, or give `pip_requirements`."
        ) from None
    return [each for each in declared if each.marker is None or each.marker.evaluate({"extra": ""})]


def _write_wheel(path: Path, needs: Sequence[Requirement]) -> None:
    """Packed by hand, since an installed package has no build files and a job may have no network."""
    info, contents = f"disttree-{__version__}.dist-info", dict(_package_files(files("disttree"), "disttree"))
    described = ["Metadata-Version: 2.1", "Name: disttree", f"Version: {__version__}"]
    contents[f"{info}/METADATA"] = _lines(*described, *(f"Requires-Dist: {each}" for each in needs))
    contents[f"{info}/WHEEL"] = _lines(
        "Wheel-Version: 1.0", "Generator: disttree", "Root-Is-Purelib: true", "Tag: py3-none-any"
    )
    record = [f"{name},sha256={_digest(content)},{len(content)}" for name, content in contents.items()]
    contents[f"{info}/RECORD"] = _lines(*record, f"{info}/RECORD,,")
    path.parent.mkdir()
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in contents.items():
            wheel.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)  # dated 1980, so repeatable


def _package_files(folder: Traversable, prefix: str) -> Iterator[tuple[str, bytes]]:
    for each in sorted(folder.iterdir(), key=lambda each: each.name):
        if each.name == "__pycache__" or each.name.startswith("."):
            continue
        if each.is_dir():
            yield from _package_files(each, f"{prefix}/{each.name}")
        else:
            yield f"{prefix}/{each.name}", each.read_bytes()


def _lines(*lines: str) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
