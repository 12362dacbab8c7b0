"""What the agents tell Prometheus. Each process is one role, so no metric names its role."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

LAG = Gauge("ebbmine_lag", "Records waiting to be read.", ["topic", "partition"])
LOSSES = Counter("ebbmine_losses", "Losses of messages or state passed over by accept-loss.")

MESSAGES = Counter("ebbmine_messages", "Messages that ingest has read.")
DEAD_LETTERS = Counter("ebbmine_dead_letters", "Messages sent to the dead-letter topic.")
EARLY_EVENTS = Counter("ebbmine_early_events", "Events ahead of their partition's time.")

TRANSACTIONS = Counter("ebbmine_transactions", "Transactions, or order lines, mined.")
REPEATS = Counter("ebbmine_repeats", "Rows that ingest sent again, and that were dropped.")
LATE_EVENTS = Counter("ebbmine_late_events", "Events too old for any window still to come.")
SET_ASIDE = Counter("ebbmine_baskets_set_aside", "Sessions that grew past max-basket.")
REPORTS = Counter("ebbmine_reports", "Reports published, final or provisional.")
INCOMPLETE_REPORTS = Counter("ebbmine_incomplete_reports", "Reports that may lack itemsets.")
SLIDE_SECONDS = Histogram("ebbmine_slide_seconds", "Time to mine and encode a final report.")
MEMORY = Gauge("ebbmine_memory_bytes", "State that counts against max-memory.", ["partition"])
CHECKPOINT_AGE = Gauge(
    "ebbmine_checkpoint_age_seconds", "Age of the oldest work not in a checkpoint.", ["partition"]
)
STREAM_TIME = Gauge("ebbmine_stream_time_seconds", "Event time reached.", ["partition"])
TIME_STALLED = Gauge(
    "ebbmine_stream_time_stalled_seconds",
    "For how long stream time has stood still, by the source partition that holds it.",
    ["partition", "source_topic", "source_partition"],
)
CHECKPOINT_BYTES = Counter("ebbmine_checkpoint_bytes", "Bytes written to the changelog.")


def count_report(complete: bool, seconds: float | None) -> None:
    """Only a final report is timed."""
    REPORTS.inc()
    INCOMPLETE_REPORTS.inc(not complete)
    if seconds is not None:
        SLIDE_SECONDS.observe(seconds)


def forget_partitions() -> None:
    for gauge in (LAG, MEMORY, CHECKPOINT_AGE, STREAM_TIME, TIME_STALLED):
        gauge.clear()
