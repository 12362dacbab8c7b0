"""A miner that gives its reports as lists, and whose snapshots are kept."""

from ebbmine.models import miner
from ebbmine.models.snapshot import restore, snapshot


class ListingMiner(miner.Miner):
    stored = None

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
        parts = (self.stored or {}) | fresh
        self.stored = {name: parts[name] for name in needed}
        return fresh

    def restarted(self, settings=None):
        """From the last `save`."""
        again = ListingMiner(self.name, settings or self.settings)
        restore(again, self.stored)
        return again
