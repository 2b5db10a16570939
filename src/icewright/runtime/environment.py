"""The clock and the source of ids, passed in so that a test can replay a run from a seed."""

import random
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Environment:
    clock: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep
    randomness: random.Random = field(default_factory=random.SystemRandom)

    def now_ms(self) -> int:
        return int(self.clock() * 1000)

    def new_uuid(self) -> str:
        return str(uuid.UUID(int=self.randomness.getrandbits(128), version=4))

    def new_snapshot_id(self) -> int:
        return self.randomness.randrange(1, 1 << 63)
