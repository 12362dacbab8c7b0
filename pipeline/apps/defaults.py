"""The defaults that `run` has and `mine` has not."""

from ..settings import Settings, check


def with_run_defaults(settings: Settings) -> Settings:
    """A topic has no end, so `run` always has both clocks."""
    given = {name: getattr(settings, name) for name in settings.model_fields_set}
    defaults: dict[str, object] = {"changes": True, "session_gap": "30m"}
    defaults["proportional"] = "max_itemsets" not in given
    if not settings.window:
        defaults |= {"window": "1h", "slide": "1m"}
    if not settings.fades:
        defaults |= {"half_life": "10m", "every": "1m"}
    return check(Settings, defaults | {k: v for k, v in given.items() if v is not None}, {})
