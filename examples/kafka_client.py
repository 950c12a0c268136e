"""Your own producer and consumer, next to a running `kspine kafka`.

python examples/kafka_client.py HOST:PORT NAME
"""

import json
import sys
import uuid

from kafka import JsonSerializer, KafkaConsumer, KafkaProducer

bootstrap, name = sys.argv[1:]
stream = f"pets-{uuid.uuid4().hex[:6]}"  # each stream has its own model
producer = KafkaProducer(bootstrap_servers=bootstrap, value_serializer=JsonSerializer())


def send(topic: str, **event: object) -> None:
    producer.send(f"{name}.{topic}", {"stream": stream, **event}, key=stream.encode()).get()


# A point can carry its label, or get it later by id.
send("points", id="tom", features={"kilos": 4, "height": 24}, label="cat")
send("points", id="rex", features={"kilos": 30, "height": 60}, label="dog")
send("points", id="new-1", features={"kilos": 5, "height": 26})
send("points", id="new-2", features={"kilos": 27, "height": 55})
send("labels", id="new-2", label="dog")

consumer = KafkaConsumer(
    f"{name}.predictions",
    bootstrap_servers=bootstrap,
    auto_offset_reset="earliest",
    isolation_level="read_committed",  # without this you would see aborted predictions too
)
for message in consumer:
    prediction = json.loads(message.value)
    if prediction["stream"] == stream:
        print(f"{prediction['id']}: {prediction['label']} ({prediction['confidence']:.0%})")
        if prediction["id"] == "new-2":
            break
consumer.close()
producer.close()
