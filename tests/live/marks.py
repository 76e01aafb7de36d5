"""Marks for some of a test's parameters."""

import pytest


def with_core(cases, *core):
    """The cases, of which those named are also run in CI's slow guests."""
    assert set(core) <= set(cases)
    return [pytest.param(case, marks=[pytest.mark.core] if case in core else []) for case in cases]
