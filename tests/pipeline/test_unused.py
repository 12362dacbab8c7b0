"""No flag or keyword is dropped in silence."""

import pytest
from command_line import ebbmine

from ebbmine import FadingMiner, SettingsError, WindowMiner, mine


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("mine - --window 1d --window 7d", "--window is given twice"),
        ("mine - --kind all --kind=all", "--kind is given twice"),
        ("mine - --config a --config b", "--config is given twice"),
        ("mine - --rules --no-rules", "--rules and --no-rules are both given"),
        ("mine - --slide 5", "--slide needs --window"),
        ("mine - --half-life 5 --changes", "--changes needs --window"),
        ("mine - --half-life 5 --search genetic", "--search needs the window miner"),
        ("mine - --min-confidence 0.5", "--min-confidence needs --rules"),
        ("mine - --grace 1m", "--grace needs --time-field"),
        ("run --min-lift 2", "--min-lift needs --rules"),
        ("run --metrics-host ::1", "--metrics-host needs --metrics-port"),
        ("demo --port 1", "--port needs --dashboard"),
    ],
)
def test_a_flag_that_would_be_dropped_is_refused(command, message):
    status, _, errors = ebbmine(*command.split())
    assert status == 2
    assert message in errors


def test_a_flag_must_reach_a_view_and_the_file_need_not(tmp_path):
    (baskets := tmp_path / "a.txt").write_text("a b\n" * 4)
    (config := tmp_path / "a.toml").write_text(
        'slide = 2\nchanges = true\nevery = "1m"\nmin-lift = 2\ntime-zone = "UTC"\n'
        "[view.a]\nmin-count = 1\n[view.b]\nmin-count = 2\nhalf-life = 2\nevery = 4\n"
    )
    command = ["mine", baskets, "--config", config, "--format", "jsonl"]
    assert [each["view"] for each in ebbmine(*command, "--top", 1).events] == ["b", "a"]
    assert "--min-count needs a view that takes it" in ebbmine(*command, "--min-count", 3).errors


@pytest.mark.parametrize(
    "make",
    [
        lambda: WindowMiner(slide=5),
        lambda: WindowMiner(window=5, last=5),
        lambda: WindowMiner(schema_registry="http://127.0.0.1"),
        lambda: FadingMiner(half_life=5, changes=True),
        lambda: FadingMiner(half_life=5, population=8),
        lambda: FadingMiner(half_life=5, last=5),
        lambda: mine([], changes=True),
    ],
)
def test_a_keyword_that_would_be_dropped_is_refused(make):
    with pytest.raises(SettingsError):
        make()
