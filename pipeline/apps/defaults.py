"""The defaults that `run` has and `mine` has not."""

from ..settings import Settings, check


def with_run_defaults(settings: Settings) -> Settings:
    """A topic has no end, so a basket of `id-field` needs one. Views get their clocks later."""
    given = {name: getattr(settings, name) for name in settings.model_fields_set}
    return check(Settings, given | {"session_gap": settings.session_gap or "30m"}, {})
