import subprocess
import sys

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


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    script = """
import sys, tensorflow as tf
class Model(tf.Module):
    def __init__(self):
        self.total = tf.Variable(tf.ones([1, 4, 4, 2]))
    def state(self, x):
        return tf.tanh(self.total.assign_add(x * 0.1)) * x
    def loop(self, x):
        turns = tf.cast(tf.reduce_max(x), tf.int32)
        return tf.tanh(tf.while_loop(lambda i, y: i < turns, lambda i, y: (i + 1, y * 0.5), (0, x + 1))[1])
for name in "state", "loop":
    model = Model()
    function = tf.function(getattr(model, name), autograph=False).get_concrete_function(tf.TensorSpec([1, 4, 4, 2]))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], model)
    open(f"{sys.argv[1]}/{name}.tflite", "wb").write(converter.convert())
"""
    subprocess.run([sys.executable, "-c", script, folder], check=True, capture_output=True, timeout=300)
    return folder
