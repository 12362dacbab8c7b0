"""`ebbmine run`: the pipeline, or one of its roles."""

import asyncio
import sys

from ..apps.checks import refuse_unserved, sources_of, with_run_defaults
from ..settings import Settings


def main(settings: Settings) -> None:
    settings = with_run_defaults(settings)
    refuse_unserved(settings)
    sources_of(settings)
    if settings.role == "all":
        from ..apps.supervisor import supervise

        sys.exit(asyncio.run(supervise(settings)))
    else:
        from ..apps.serving import serve

        serve(settings)
