"""`ebbmine run`: the pipeline, or one of its roles."""

import asyncio
import sys

from ..apps.cluster import sources_of
from ..apps.defaults import with_run_defaults
from ..apps.sharding import refuse_unserved
from ..settings import Settings


def main(settings: Settings) -> None:
    settings = with_run_defaults(settings)
    refuse_unserved(settings)  # A mistake in the views too is named before any broker is tried.
    sources_of(settings)
    if settings.role == "all":
        from ..apps.supervisor import supervise

        sys.exit(asyncio.run(supervise(settings)))
    else:
        from ..apps.serving import serve

        serve(settings)
