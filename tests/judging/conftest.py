import pytest

import damage
from liteconform.deploy.check.review import on_runtime
from liteconform.deploy.gate.compare import Gate
from liteconform.runtimes.pool import Limits


@pytest.fixture(scope="module")
def meddled():
    """Checks a case on a LiteRT whose outcomes go through `meddle`, and whose operators get `faults`."""

    class Meddling(damage.DamagingEngine):
        def run(self, spec, case, refresh=False):
            outcome = super().run(spec, case, refresh)
            return self.meddle(case, outcome) if spec is damage.DAMAGED else outcome

    def run(case, meddle=lambda case, outcome: outcome, **faults):
        engine.damage, engine.meddle = faults, meddle
        return on_runtime(Gate(engine, case), damage.DAMAGED)

    with Meddling(None, False, Limits(), print) as engine:
        yield run
