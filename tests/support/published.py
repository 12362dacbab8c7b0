"""Events as a pipeline would publish them, and the commands that read them."""

import asyncio
import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from aiokafka import AIOKafkaProducer
from kafka_plugin import create_topic, unique_name

from ebbmine.pipeline.kafka.topics import MINERS, Topics

COMMAND = [sys.executable, "-m", "ebbmine"]


def envelope(event_type, miner="window", view=None, group=None, seq=1, **fields):
    view = view or miner
    identity = {"id": f"{view}/{group or ''}/{seq * 100}", "view": view}
    identity |= {"miner": miner, "group": group}
    place = {"seq": seq, "time": None, "final": True, "part": 1, "parts": 1}
    return {"type": event_type} | identity | place | fields


def itemsets_event(counts, total=100, **fields):
    """`counts` maps items, with + between them, to their count."""
    listed = [
        {"items": sorted(items.split("+")), "count": count, "support": count / total}
        for items, count in sorted(counts.items(), key=lambda entry: -entry[1])
    ]
    extent = {"start": 0, "end": total, "total": total, "kind": "closed", "min_support": 0.01}
    quality = {"complete": True, "error": 0.0, "filtered": False}
    return envelope("itemsets", **extent | quality | {"itemsets": listed} | fields)


def rules_event(antecedent, consequent, **fields):
    rule = {"antecedent": [antecedent], "consequent": [consequent], "count": 30, "support": 0.3}
    rule |= {"confidence": 0.75, "lift": 1.5, "leverage": 0.1, "conviction": 2.0}
    rule |= {"kulczynski": 0.675, "risk_ratio": 2.25, "p_value": 0.001}
    about = {"target": None, "leading": 0, "min_support": 0.01, "complete": True}
    about |= {"cutoff": None, "chronic": [], "restating": [], "left_out": []}
    return envelope("rules", **about | {"rules": [rule]} | fields)


def change_event(*items, **fields):
    change = {"change": "surged", "items": list(items), "support": 0.052, "baseline": 0.004}
    change |= {"measure": "support", "target": None, "incident": "", "start": None}
    change |= {"excess": 0, "where": []}
    return envelope("change", **change | fields)


def encoded(event):
    return json.dumps(event).encode()


def new_pipeline(broker, name=None, views=MINERS, partitions=1):
    """Make the output topics of a pipeline that no other test uses, and give its name."""
    name = name or unique_name()
    for topic in Topics(name, views).outputs:
        create_topic(broker, topic, partitions)
    return name


def publish(broker, name, *events):
    """Bytes go to the window miner's itemsets as they are."""

    async def send():
        async with AIOKafkaProducer(bootstrap_servers=broker) as producer:
            sent = []
            for event in events:
                raw = isinstance(event, bytes)
                where = ("window", "itemsets") if raw else (event["view"], event["type"])
                value = event if raw else encoded(event)
                key = b"" if raw else (event["group"] or "").encode()
                sent.append(await producer.send(Topics(name).output(*where), value, key))
            await asyncio.gather(*sent)

    asyncio.run(send())


def ebbmine(*arguments, variables=None, **options):
    """Run a command to its end."""
    options |= {"env": os.environ | (variables or {}), "capture_output": True, "text": True}
    return subprocess.run([*COMMAND, *map(str, arguments)], timeout=300, **options)


@contextmanager
def running(*arguments, variables=None, **options):
    """Run a command for the length of the block, then end it as an operator would."""
    options |= {"env": os.environ | (variables or {}), "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()


def eventually(check, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.1)
    return result


def get(url, **headers):
    try:
        answer = urlopen(Request(url, headers=headers), timeout=30)
    except HTTPError as error:
        answer = error
    with answer:
        is_json = answer.headers.get_content_type() == "application/json"
        return answer.status, json.load(answer) if is_json else None
