"""Each test starts in an empty folder, with empty caches and no daemon."""

from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture(autouse=True)
def _alone(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SWELL_DAEMON", raising=False)
    monkeypatch.setenv("SWELL_FALLBACK", "0")
    for variable in "XDG_CACHE_HOME", "TRITON_CACHE_DIR":
        monkeypatch.setenv(variable, str(tmp_path / "cache"))
