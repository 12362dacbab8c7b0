"""An admin client that does not mind which of a cluster's brokers are down."""

import asyncio
import random
import time
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaConnectionError, KafkaError, NodeNotReadyError

ELECTION_SECONDS = 20


class Admin(AIOKafkaAdminClient):  # type: ignore[misc]
    """aiokafka's own asks one broker, which it picks at random from a list that is minutes old."""

    def __init__(self, address: str, **options: Any) -> None:
        super().__init__(bootstrap_servers=address, **options)
        self._last_to_answer = address

    async def _send_request(self, request: Any, node_id: int | None = None) -> Any:
        if node_id is not None:
            return await self._ask(request, node_id)
        nodes = {f"{each.host}:{each.port}": each.nodeId for each in self._client.cluster.brokers()}
        # It is forgotten first, since the caller may give up on a broker that hangs.
        first, self._last_to_answer = self._last_to_answer, ""
        failure = NodeNotReadyError("no broker is known")
        for address in sorted(nodes, key=lambda each: (each != first, random.random())):
            try:
                response = await self._ask(request, nodes[address])
            except KafkaError as error:
                failure = error
            else:
                self._last_to_answer = address
                return response
        raise failure

    async def _ask(self, request: Any, node_id: int) -> Any:
        """A broker hangs up on the first request after a token has expired, so it gets two."""
        try:
            return await super()._send_request(request, node_id)
        except KafkaConnectionError:
            return await super()._send_request(request, node_id)

    async def _send_to_controller(self, request: Any) -> Any:
        client, deadline = self._client, time.monotonic() + ELECTION_SECONDS
        while not ((chief := client.cluster.controller) and await client.ready(chief.nodeId)):
            if time.monotonic() > deadline:
                raise NodeNotReadyError("the cluster's controller does not answer")
            await asyncio.sleep(0.1)
            await client.force_metadata_update()
        return await super()._send_to_controller(request)
