"""Sends two events with Azure's Python SDK, and prints each event of the hub as one line of JSON. The argument is its address."""

import json
import os
import sys

from azure.eventhub import EventData, EventHubConsumerClient, EventHubProducerClient

login = {
    "conn_str": os.environ["AZURE_EVENTHUB_CONNECTION_STRING"],
    "eventhub_name": "orders",
    "connection_verify": os.environ["EVSNOW_CA_FILE"],
    # This makes it use WebSockets, which is also its only way to another port than Azure's.
    "custom_endpoint_address": "sb://" + sys.argv[1],
}

with EventHubProducerClient.from_connection_string(**login) as producer:
    batch = producer.create_batch(partition_key="k")
    for n in range(2):
        event = EventData(f'{{"n":{n},"who":"é"}}')
        event.properties = {"n": n, "ok": True, "ratio": 0.5, "text": "é"}
        event.content_type = "application/json"
        batch.add(event)
    producer.send_batch(batch)
    last = producer.get_partition_properties("0")["last_enqueued_sequence_number"]

consumer = EventHubConsumerClient.from_connection_string(consumer_group="$Default", **login)


def show(_, event):
    millis = round(event.enqueued_time.timestamp() * 1000)
    seen = {"sequence": event.sequence_number, "offset": event.offset, "millis": millis, "body": event.body_as_str()}
    print(json.dumps(seen), flush=True)
    if event.sequence_number == last:
        os._exit(0)


consumer.receive(show, partition_id="0", starting_position="-1")
