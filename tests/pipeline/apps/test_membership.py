"""Which workers keep their partitions through a stop, and the folders that name them."""

import pytest
from aiokafka import AIOKafkaConsumer
from live_pipeline import LivePipeline

from ebbmine.models.errors import SettingsError
from ebbmine.pipeline.apps.membership import LARGE_STATE, Membership
from ebbmine.pipeline.apps.state_folder import free_folder, pipeline_folder
from ebbmine.pipeline.settings import Settings


def test_only_a_large_state_that_another_worker_could_take_keeps_its_partitions(kafka, tmp_path):
    """A lone worker that kept them would hold a successor with a new folder up for 45 seconds."""
    pipeline = LivePipeline(kafka, tmp_path, role="window")
    member = Membership(pipeline.settings, tmp_path)

    def joined():
        options = {"bootstrap_servers": kafka, "heartbeat_interval_ms": 50, "fetch_max_wait_ms": 10}
        return AIOKafkaConsumer(pipeline.source, group_id=member.group, **options)

    async def sessions(admin):
        async def after(size):
            await member.note_state(size, admin)
            return member.keeps_partitions, member.session

        async with joined():
            alone = await after(LARGE_STATE)
            async with joined():
                return alone, await after(LARGE_STATE - 1), await after(LARGE_STATE)

    assert pipeline.admin(sessions) == ((False, 10), (False, 10), (True, 45))
    restarted = Membership(pipeline.settings, tmp_path)
    assert (restarted.instance, restarted.session) == (member.instance, 45)


def test_workers_that_share_a_state_folder_get_one_each(tmp_path):
    settings = Settings(state_dir=tmp_path)
    with free_folder(settings, "window") as first, free_folder(settings, "window") as second:
        assert (first.name, second.name) == ("window-0", "window-1")
    with free_folder(settings, "window") as again:
        assert again == first


def test_a_state_folder_that_exists_but_cannot_be_written_is_named(tmp_path):
    settings = Settings(state_dir=tmp_path)
    (pipeline_folder(settings) / "window-0.ebbmine-lock").mkdir(parents=True)  # Stops root too.
    with pytest.raises(SettingsError, match="--state-dir"), free_folder(settings, "window"):
        pass
