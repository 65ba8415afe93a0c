"""The family of processors that kernels are compiled for, so that their cache can move between machines."""

from typing import NamedTuple

_V1 = {"64bit", "cmov", "cx8", "fxsr", "mmx", "sse", "sse2"}
_V2 = _V1 | {"crc32", "cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"}
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
# The levels of the x86-64 psABI. The fourth, AVX-512, is left out: many machines in one fleet lack it.
_LEVELS = {"x86-64-v3": _V3, "x86-64-v2": _V2, "x86-64": _V1}


class Processor(NamedTuple):
    """In LLVM's words, as numba's `magic_tuple` gives them."""

    triple: str
    name: str
    features: str  # such as "+avx2,-avx512f"

    def family(self) -> "Processor":
        """The most capable standard processor whose every instruction this one has, or else itself."""
        architecture = self.triple.partition("-")[0]
        if architecture in ("aarch64", "arm64"):
            return Processor(self.triple, "generic", "")
        if architecture != "x86_64" or not self.features:
            return self
        own = {each[1:] for each in self.features.split(",") if each.startswith("+")}
        name = next((name for name, needs in _LEVELS.items() if needs <= own), None)
        return self if name is None else Processor(self.triple, name, "")

    def portable(self) -> "Processor":
        """With its family's instructions only. On x86 it is still tuned for this model."""
        if (family := self.family()).name not in _LEVELS:
            return family
        names = [each[1:] for each in self.features.split(",") if each]
        signed = (("+" if name in _LEVELS[family.name] else "-") + name for name in names)
        return self._replace(features=",".join(signed))
