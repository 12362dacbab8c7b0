"""What `--shards` refuses before any broker is tried."""

from ...models.errors import SettingsError
from ...models.shards.question import unserved_by_shards
from ..kafka.topics import MERGE
from ..settings import Settings
from ..views import views_of


def refuse_unserved(settings: Settings) -> None:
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
