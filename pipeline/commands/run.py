"""`ebbmine run`: the pipeline, or one of its roles."""

import asyncio
import sys

from ..apps.cluster import sources_of
from ..apps.defaults import with_run_defaults
from ..settings import Settings
from ..views import views_of


def main(settings: Settings) -> None:
    settings = with_run_defaults(settings)
    views_of(settings, live=True)  # A mistake in these is named before any broker is tried.
    sources_of(settings)
    if settings.role == "all":
        from ..apps.supervisor import supervise

        sys.exit(asyncio.run(supervise(settings)))
    else:
        from ..apps.serving import serve

        serve(settings)
