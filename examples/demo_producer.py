"""Print an endless stream of events for `kspine send -`: three drifting clouds, 2% labelled."""

import json
import math
import random
import signal
import time
from itertools import count

if hasattr(signal, "SIGPIPE"):  # end quietly when the reader does
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.SIG_DFL)

run = int(time.time())  # so that a second run does not reuse ids
for number in count():
    kind = random.randrange(3)
    angle = kind * math.tau / 3 + number / 20_000
    features = [round(random.gauss(axis(angle), 0.25), 3) for axis in (math.cos, math.sin)]
    event = {"id": f"{run}-{number}", "features": features}
    if number < 5 or random.random() < 0.02:
        event["label"] = ["red", "green", "blue"][kind]
    print(json.dumps(event))
