"""What `run` adds to its settings, and what it refuses, before any broker is tried."""

from ...models.errors import SettingsError
from ...models.shards.question import unserved_by_shards
from ..kafka.topics import MERGE, topics_of
from ..settings import Settings, check
from ..views import views_of


def with_run_defaults(settings: Settings) -> Settings:
    """A topic has no end, so a basket of `id-field` needs one. Views get their clocks later."""
    given = {name: getattr(settings, name) for name in settings.model_fields_set}
    return check(Settings, given | {"session_gap": settings.session_gap or "30m"}, {})


def sources_of(settings: Settings) -> tuple[str, ...]:
    """The topics of transactions that this role reads."""
    sources = settings.source_topics if settings.role in ("all", "ingest") else ()
    topics = topics_of(settings)
    written = {topics.batches, topics.partials, topics.dead_letter, *topics.outputs}
    if own := written.intersection(sources):
        raise SettingsError(f"--topic: {min(own)} is written by this pipeline: give another --name")
    return sources


def refuse_unserved(settings: Settings) -> None:
    """Refuse a mistake in the views, and what does not go with the number of shards."""
    questions = views_of(settings, live=True).questions
    if settings.shards == 1:
        if settings.role == MERGE:
            raise SettingsError("--role merge needs --shards above 1")
        return
    if settings.batch_partitions not in (None, settings.shards):
        raise SettingsError("--batch-partitions: with --shards, each shard is one. Leave it out")
    for view, question in questions.items():
        whose = f"view {view}: " if settings.view else ""
        for what in unserved_by_shards(question):
            raise SettingsError(f"{whose}--shards cannot serve {what}")
