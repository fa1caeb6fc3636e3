"""Numba's cache survives a crash."""

import importlib
import sys

import numba
import numpy as np
import pytest

from e2bstat.rows.compiling import compiled


@pytest.mark.parametrize(("suffix", "keep"), [("nbi", 0), ("nbi", 40), ("nbc", 0)])
def test_a_damaged_cache_is_written_again(tmp_path, monkeypatch, suffix, keep):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    (tmp_path / "kernel.py").write_text("def first(x):\n    return x[0]\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "kernel", raising=False)

    def kernel():
        return compiled.__wrapped__(importlib.import_module("kernel").first, "vector")

    kernel()
    (damaged,) = tmp_path.rglob(f"*.{suffix}")
    damaged.write_bytes(damaged.read_bytes()[:keep])
    assert kernel()(np.array([3.0])) == 3
    assert kernel().stats.cache_hits
