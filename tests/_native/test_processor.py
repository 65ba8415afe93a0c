"""Kernels use only the instructions that every processor of a family has."""

import pytest

from disttree._native.processor import Processor

X86 = "x86_64-unknown-linux-gnu"
NEHALEM = "+64bit,+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+crc32,+cx16,+popcnt,+sahf,+sse3,+sse4.1,+sse4.2,+ssse3"
HASWELL = f"{NEHALEM},+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+xsave"


@pytest.mark.parametrize(
    ("features", "family"),
    [
        (f"{HASWELL},+avx512f,+sse4a", "x86-64-v3"),
        (f"{HASWELL},-avx512f", "x86-64-v3"),
        (HASWELL.replace("+bmi2", "-bmi2"), "x86-64-v2"),
        (NEHALEM, "x86-64-v2"),
        (NEHALEM.replace("+popcnt", "-popcnt"), "x86-64"),
    ],
)
def test_a_family_needs_every_one_of_its_instructions(features, family):
    assert Processor(X86, "any", features).family() == (X86, family, "")


def test_portable_code_turns_off_what_the_model_would_imply():
    host = Processor(X86, "znver4", f"{HASWELL},+avx512f,+sse4a,-xop")
    assert host.portable() == (X86, "znver4", f"{HASWELL},-avx512f,-sse4a,-xop")


def test_arm_has_one_family():
    host = Processor("aarch64-unknown-linux-gnu", "neoverse-v1", "+neon,+sve")
    assert host.portable() == host.family() == (host.triple, "generic", "")


@pytest.mark.parametrize(
    "host", [Processor("powerpc64le-unknown-linux-gnu", "pwr9", "+vsx"), Processor(X86, "x86-64", "")]
)
def test_an_unknown_processor_is_a_family_of_its_own(host):
    assert host.portable() == host.family() == host
