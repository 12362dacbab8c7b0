import json
import os
import re
import signal
import subprocess
from urllib.request import urlopen

import pytest
from published import ebbmine, eventually, running


def last_view(output):
    return output.rpartition("ebbmine demo")[2]


def assert_the_story_was_told(output):
    view = last_view(output)
    assert "day 48 of 48" in view
    assert "\x1b" not in output
    for miner in ("window", "fading"):
        [(appeared, faded)] = re.findall(rf"{miner} +\S+ +(\S+)% +{miner} +\S+ +(\S+)", view)
        assert (float(appeared), faded) == (pytest.approx(13, abs=2), "-")
    assert re.search(r"(ice cream → strawberries|strawberries → ice cream) +8\d%", view)
    assert re.search(r"delivery \+ prawns +in \d+%", view)
    assert re.findall(r"[▲▼] (\w+ \w+)", " ".join(view.split())) == [
        "appeared delivery",
        "dropped cocoa",
    ]


def group_has_ended(leader):
    try:
        os.killpg(leader, 0)
    except ProcessLookupError:
        return True
    return False


@pytest.mark.usefixtures("java")
def test_the_demo_tells_its_story_on_kafka_whatever_cluster_the_user_has_set(tmp_path):
    variables = {"TMPDIR": str(tmp_path), "EBBMINE_TLS": "true", "EBBMINE_WINDOW": "1h"}
    done = ebbmine("demo", "--engine", "jvm", "--duration", 0, variables=variables)
    assert done.returncode == 0
    assert "Kafka at 127.0.0.1:" in done.stdout
    assert_the_story_was_told(done.stdout)
    assert list(tmp_path.iterdir()) == []


def test_without_docker_or_java_the_demo_says_so_and_runs_in_one_process(tmp_path):
    variables = {"PATH": str(tmp_path), "DOCKER_HOST": f"unix://{tmp_path}/none"}
    done = ebbmine("demo", "--duration", 0, variables=variables)
    assert done.returncode == 0
    assert "Java 17 and Maven" in done.stderr
    assert "without Kafka" in done.stdout
    assert_the_story_was_told(done.stdout)


@pytest.mark.usefixtures("java")
def test_the_dashboard_serves_the_demo_until_ctrl_c_which_leaves_nothing_behind(tmp_path):
    flags = ["demo", "--engine", "jvm", "--dashboard", "--port", 0]
    options = {"stderr": subprocess.PIPE, "start_new_session": True}
    with running(*flags, variables={"TMPDIR": str(tmp_path)}, **options) as demo:
        url = next(filter(None, (re.search(r"http://\S+\d", line) for line in demo.stderr)))[0]

        def all_views_have_reported():
            with urlopen(f"{url}/api/page") as answer:
                return [bool(card["report"]) for card in json.load(answer)["cards"]] == [True] * 3

        eventually(all_views_have_reported, seconds=180)
        os.killpg(demo.pid, signal.SIGINT)
        assert "Traceback" not in demo.communicate(timeout=60)[1]
    assert demo.returncode == 0
    assert group_has_ended(demo.pid)
    assert list(tmp_path.iterdir()) == []
