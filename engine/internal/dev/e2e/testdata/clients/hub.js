// Sends two events with Azure's JavaScript SDK, and prints each event of the hub as one line of JSON.

const { EventHubProducerClient, EventHubConsumerClient, earliestEventPosition } = require("@azure/event-hubs");
const login = process.env.AZURE_EVENTHUB_CONNECTION_STRING;

async function main() {
  const producer = new EventHubProducerClient(login, "orders");
  const properties = (n) => ({ n, ok: true, ratio: 0.5, text: "é" });
  const events = [0, 1].map((n) => ({ body: { n, who: "é" }, contentType: "application/json", properties: properties(n) }));
  await producer.sendBatch(events, { partitionKey: "k" });
  const last = (await producer.getPartitionProperties("0")).lastEnqueuedSequenceNumber;
  await producer.close();

  const consumer = new EventHubConsumerClient("$Default", login, "orders");
  const handlers = {
    async processEvents(received) {
      for (const e of received) {
        console.log(JSON.stringify({ sequence: e.sequenceNumber, offset: e.offset, millis: +e.enqueuedTimeUtc, body: JSON.stringify(e.body) }));
        if (e.sequenceNumber === last) await consumer.close();
      }
    },
    async processError(error) {
      throw error;
    },
  };
  consumer.subscribe("0", handlers, { startPosition: earliestEventPosition });
}

main();
