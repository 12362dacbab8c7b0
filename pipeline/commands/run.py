"""`ebbmine run`: the pipeline, or one of its roles."""

import asyncio
import sys

from ..apps.cluster import sources_of
from ..apps.defaults import with_run_defaults
from ..settings import Settings


def main(settings: Settings) -> None:
    settings = with_run_defaults(settings)
    sources_of(settings)  # A mistake here is named before any broker is tried.
    if settings.role == "all":
        from ..apps.supervisor import supervise

        sys.exit(asyncio.run(supervise(settings)))
    else:
        from ..apps.serving import serve

        serve(settings)
