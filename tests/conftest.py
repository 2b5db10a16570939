import itertools
import json
import os

import pytest
from hypothesis import HealthCheck, Phase, settings

from icewright.cli.main import run
from tests.kit.tables import SmallTable

os.environ.update(AWS_EC2_METADATA_DISABLED="true", RAY_USAGE_STATS_ENABLED="0", SPARK_LOCAL_IP="127.0.0.1")

_PATIENT = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile(
    "quick", max_examples=40, derandomize=True, phases=[Phase.explicit, Phase.generate], **_PATIENT
)
settings.register_profile("long", max_examples=1_000, **_PATIENT)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture
def new_table(tmp_path):
    numbers = itertools.count()
    return lambda schema=None, **options: SmallTable(tmp_path / f"t{next(numbers)}", schema, **options)


class Outcome:
    def __init__(self, code, captured):
        self.code, self.out, self.err = code, captured.out, captured.err

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    return lambda *arguments: Outcome(run([str(argument) for argument in arguments]), capsys.readouterr())
