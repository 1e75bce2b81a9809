"""Produces to shop.a with librdkafka: 20 records in each of its codecs. The argument is the brokers."""

import sys

from confluent_kafka import Producer

for codec in ["gzip", "snappy", "lz4", "zstd"]:
    producer = Producer({"bootstrap.servers": sys.argv[1], "compression.type": codec, "linger.ms": 100, "enable.metrics.push": False})
    producer.list_topics("shop.a")
    for n in range(20):
        producer.produce("shop.a", f"{codec} {n} " + "é" * 200)
    assert producer.flush(60) == 0
