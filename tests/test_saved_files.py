"""Files of earlier formats, and files that are damaged."""

import json
import os
import pickle
import subprocess
import sys
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from saved import make_format_2
from saved.make_format_1 import KINDS, what_it_says

import e2bstat
from e2bstat.results.storage import archive
from e2bstat.results.storage.plain_index import index_from_plain

SAVED = Path(__file__).parent / "saved" / "format_1.e2b"
FILES = {kind: SAVED.with_stem(f"format_1_{kind}") for kind in KINDS}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_the_first_format_opens_whole(kind, tmp_path):
    then = json.loads(FILES[kind].with_suffix(".json").read_text().replace("pilot model", "outcome model"))
    loaded = e2bstat.load(FILES[kind])
    loaded.save(tmp_path / "again", rows=True)
    for result in (loaded, e2bstat.load(tmp_path / "again")):
        now = what_it_says(result)
        np.testing.assert_allclose(now["numbers"], then["numbers"], rtol=1e-6, atol=1e-9)
        assert now["labels"] == then["labels"]
        for name, said in then["facts"].items():
            # Tests across fits are worked out on loading, and their degrees of freedom have been mended.
            assert now["facts"][name] == said or (
                name.startswith("Test") and result.to_record()["kind"] != "dose_response"
            )


def test_the_second_format_opens_whole():
    loaded = e2bstat.load(SAVED.with_stem("format_2"))
    then = np.loadtxt(SAVED.with_name("format_2.csv"), delimiter=",", skiprows=1)[:, 1:]
    np.testing.assert_allclose(loaded.get_prediction([3, 5, 7]).summary_frame(), then, rtol=1e-6)
    assert len(loaded.weights) == 200 and "region" in str(loaded.sensitivity().summary())


@pytest.mark.parametrize("kind", make_format_2.KINDS)
def test_every_kind_of_the_second_format_keeps_its_tests_and_intervals(kind, tmp_path):
    path = SAVED.with_stem(f"format_2_{kind}")
    with zipfile.ZipFile(path) as zipped:
        assert json.loads(zipped.read(archive.MANIFEST))["format"] == 2
    then, loaded = json.loads(path.with_suffix(".json").read_text()), e2bstat.load(path)
    loaded.save(tmp_path / "again")
    for result in (loaded, e2bstat.load(tmp_path / "again")):
        now = make_format_2.what_it_infers(result)
        assert now.keys() == then.keys()
        for name, numbers in then.items():
            np.testing.assert_allclose(now[name], numbers, rtol=1e-6, err_msg=name)
        assert "e2bstat" in result.methods() and result.summary().tables


def test_saving_again_neither_leaks_the_rows_nor_loses_them_unsaid(tmp_path):
    (path := tmp_path / "old").write_bytes(SAVED.read_bytes())
    loaded = e2bstat.load(path)
    with pytest.raises(ValueError, match="would lose"):
        loaded.save(path)
    with pytest.warns(UserWarning, match="rows=True"):
        loaded.save(tmp_path / "new")
    assert e2bstat.load(path).holds_rows and not e2bstat.load(tmp_path / "new").holds_rows
    loaded.save(path, rows=False)
    assert path.read_bytes() == (tmp_path / "new").read_bytes()


@pytest.mark.parametrize(
    ("zone", "hour"), [("tzfile('/usr/share/zoneinfo/Asia/Tokyo')", 9), ("tzutc()", 0), ("Atlantis", 0)]
)
def test_the_first_formats_time_zones_load(zone, hour):
    level = {"values": np.array(["2020-01-01"], "M8[ns]"), "zone": zone}
    (label,) = index_from_plain({"names": [None], "levels": [level]})
    assert label == pd.Timestamp("2020-01-01", tz="UTC") and label.hour == hour


def test_the_first_format_still_loads():
    expected = pd.read_csv(SAVED.with_suffix(".csv"), index_col=0)
    loaded = e2bstat.load(SAVED)
    np.testing.assert_allclose(loaded.get_prediction(expected.index).summary_frame(), expected)
    assert "Effective sample size" in str(loaded.summary())
    assert set(loaded.sensitivity().table().index) == {"age", "region"}
    assert len(loaded.weights) == 200
    assert loaded.plot().lines


def test_a_loaded_result_needs_no_torch(tmp_path):
    script = (
        "import sys, e2bstat; fit = e2bstat.load(sys.argv[1]); print(fit.summary(), fit.sensitivity());"
        "fit.plot(); fit.plot_base_weights(); fit.report(sys.argv[2]); assert 'torch' not in sys.modules"
    )
    command = [sys.executable, "-W", "error", "-c", script, SAVED, tmp_path / "report.html"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"MPLBACKEND": "Agg"})
    assert done.returncode == 0, done.stderr
    assert "End-to-End Balancing" in done.stdout


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_damage_is_refused_or_harmless(tmp_path_factory, place, flip):
    content = bytearray(SAVED.read_bytes())
    position = int(place * len(content))
    content[position] ^= flip
    path = tmp_path_factory.getbasetemp() / "damaged.e2b"
    path.write_bytes(content[:position])
    with pytest.raises(ValueError, match="cut short|not a saved"):
        e2bstat.load(path)
    path.write_bytes(content)
    try:
        record = archive.read(path)
    except ValueError as error:
        assert "damaged" in str(error) or "not a saved" in str(error)
    else:
        np.testing.assert_equal(record, archive.read(SAVED))


def test_foreign_and_newer_files_are_refused(tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps({"kind": "balance"}))
    np.savez(tmp_path / "arrays.npz", weights=np.ones(3))
    for name, manifest in {
        "newer": {"format": 99},
        "hollow": {"format": 1, "record": {"kind": "pooled"}},
    }.items():
        with zipfile.ZipFile(tmp_path / name, "w") as zipped:
            zipped.writestr(archive.MANIFEST, json.dumps(manifest))
    messages = {
        "pickle": "not a saved",
        "arrays.npz": "not a saved",
        "newer": "newer e2bstat",
        "hollow": "damaged",
    }
    for name, message in messages.items():
        with pytest.raises(ValueError, match=message):
            e2bstat.load(tmp_path / name)


JUNK = [None, True, -1, 0, 2, 10**30, 0.5, np.nan, np.inf, "", "pooled", [], [1], [[]], {}, {"kind": 1}]
JUNK += [np.zeros(0), np.ones(3), np.ones((2, 2)), np.array(["a"]), np.array([1j]), np.array(1.0)]
CHANGES = [
    *(lambda _, junk=junk: junk for junk in JUNK),
    lambda part: part[:-1] if isinstance(part, list | np.ndarray | str) else [part],
    lambda part: part[::-1] if isinstance(part, list | np.ndarray | str) else {"part": part},
    lambda part: part * np.nan if isinstance(part, np.ndarray) else part,
    lambda part: dict(list(part.items())[1:]) if isinstance(part, dict) else part,
]


def places(value):
    """Each container in a record, with each of its keys; of a list, the first few."""
    for key in value if isinstance(value, dict) else range(min(len(value), 2)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.sampled_from(sorted(KINDS)), st.sampled_from([1, 2]), st.randoms(use_true_random=True))
def test_a_sound_archive_of_a_wrong_record_gives_a_result_or_a_value_error(
    tmp_path_factory, kind, version, random
):
    record = archive.read(FILES[kind])
    with pytest.MonkeyPatch.context() as patch:
        if version == 1:
            patch.setattr(archive, "from_format_1", lambda record: record)
            record = archive.read(FILES[kind])
            patch.setattr(archive, "FORMAT", 1)
        holder, key = random.choice(list(places(record)))
        holder[key] = random.choice(CHANGES)(holder[key])
        archive.save(record, path := tmp_path_factory.getbasetemp() / "wrong.e2b")
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        loaded = e2bstat.load(path)
        assert loaded.to_record()["kind"] == record["kind"]
        if kind != "balance":
            assert len(loaded.predict(5.0)) == 1


@pytest.mark.parametrize(
    "manifest",
    [
        "[" * 100_000,
        "[]",
        '{"format": "2"}',
        '{"format": 2, "record": 3}',
        '{"format": 2, "record": {"\\u0000number": []}}',
        '{"format": 2, "record": [{"\\u0000array": 0}, {"\\u0000array": 0}]}',
        '{"format": 2, "record": {"\\u0000array": 1}}',
    ],
    ids=range(7),
)
def test_a_wrong_manifest_or_array_is_refused(manifest, tmp_path):
    with zipfile.ZipFile(tmp_path / "wrong", "w") as zipped, zipfile.ZipFile(SAVED) as sound:
        zipped.writestr(archive.MANIFEST, manifest)
        zipped.writestr("0.npy", sound.read("0.npy"))
        zipped.writestr("1.npy", sound.read("0.npy").replace(b"}", b"("))
    with pytest.raises(ValueError, match="damaged"):
        e2bstat.load(tmp_path / "wrong")
