"""A miner that gives its reports as lists, and whose snapshots are kept."""

from ebbmine.models import miner
from ebbmine.models.snapshot import restore, snapshot


class ListingMiner(miner.Miner):
    stored = None

    def __init__(self, name, settings):
        other = ("window", "slide") if name == "fading" else ("half_life", "decay", "every")
        super().__init__({name: settings.model_copy(update=dict.fromkeys(other))})

    def feed(self, *arguments):
        return miner.settled(super().feed(*arguments))

    def advance(self, stream_time):
        return miner.settled(super().advance(stream_time))

    def provisional(self):
        return miner.settled(super().provisional())

    def finish(self):
        return miner.settled(super().finish())

    def save(self):
        """Gives the parts that are new."""
        fresh, needed = snapshot(self)
        fresh = {name: bytes(part) for name, part in fresh.items()}
        parts = (self.stored or {}) | fresh
        self.stored = {name: parts[name] for name in needed}
        return fresh

    def restarted(self, settings=None):
        """From the last `save`."""
        again = restore(dict.fromkeys(self.views, settings or self.settings), None, self.stored)
        again.__class__ = ListingMiner
        return again
