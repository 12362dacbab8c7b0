"""The `ebbmine` command, run in this process."""

import contextlib
import io
import json
import logging
from typing import NamedTuple

from ebbmine.pipeline.cli import main


class Outcome(NamedTuple):
    status: int
    output: bytes
    errors: str

    @property
    def text(self):
        return self.output.decode()

    @property
    def events(self):
        assert self.status == 0, self.errors
        return [json.loads(line, parse_constant=_refuse) for line in self.output.splitlines()]

    @property
    def counts(self):
        """The last report's itemsets, as `{"x y": 2}`."""
        *_, last = (event for event in self.events if event["type"] == "itemsets")
        return {" ".join(each["items"]): each["count"] for each in last["itemsets"]}


def ebbmine(*arguments):
    out, errors = io.TextIOWrapper(io.BytesIO()), io.StringIO()
    handlers = logging.root.handlers[:]
    logging.root.handlers.clear()
    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(errors):
            status = main(list(map(str, arguments)))
    except SystemExit as exit:
        status = exit.code
    finally:
        logging.root.handlers[:] = handlers
        logging.getLogger("ebbmine").setLevel(logging.NOTSET)
        logging.captureWarnings(False)
    out.flush()
    return Outcome(status, out.buffer.getvalue(), errors.getvalue())


def _refuse(constant):
    raise AssertionError(f"{constant} is not strict JSON")
