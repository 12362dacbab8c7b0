"""`ebbmine run`: the pipeline, or one of its roles."""

import asyncio
import sys

from ..apps.defaults import with_run_defaults
from ..settings import Settings


def main(settings: Settings) -> None:
    settings = with_run_defaults(settings)
    if settings.role == "all":
        from ..apps.supervisor import supervise

        sys.exit(asyncio.run(supervise(settings)))
    else:
        from ..apps.serving import serve

        serve(settings)
