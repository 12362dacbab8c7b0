"""The settings of the commands that serve or show something."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from ...models.question import Duration, Item, Items, setting


class ServingSettings(BaseModel):
    port: Annotated[int, Field(ge=0, lt=2**16)] | None = setting(
        None, "Port to listen on, or 0 for a free one. Default: broker 9092, dashboard 8080."
    )
    host: str = setting(
        "127.0.0.1", "Address that the dashboard listens on. Reports need no sign-in."
    )
    server_name: Items = setting(
        (), "A host name that the dashboard answers to, beside localhost and addresses. Repeatable."
    )
    engine: Literal["auto", "testcontainers", "jvm", "none"] = setting(
        "auto", "What runs the local Kafka: Docker if it answers, else Java. demo can do with none."
    )
    dashboard: bool = setting(False, "Show the demo in a browser too, and keep it going.")
    duration: Duration | None = setting(
        None, "How long to go on. Default: 36s for the demo's story; watch until Ctrl-C."
    )
    group: Item | None = setting(None, "Show only this group. Default: the first that reports.")
    only_view: Items = setting((), "Show only this view. Repeatable. Default: all.")
    backlog: Annotated[int, Field(ge=0)] = setting(
        1000, "Start this many messages before the end of each output partition."
    )
