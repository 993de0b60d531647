"""Adapters that are slow, are killed, or are wrong in one place. LiteRT does their real work."""

import os
import signal
import time
from pathlib import Path

from liteconform.adapters.tflite import LitertAdapter


class BadTanh(LitertAdapter):
    """Wrong in a model that ends with TANH, past its first pixel."""

    name = "bad-tanh"

    def run(self, inputs):
        outputs = super().run(inputs)
        if (
            self.interpreter._get_ops_details()[0]["op_name"] == "TANH"
            or len(self.interpreter.get_tensor_details()) > 2
        ):
            outputs[-1].reshape(-1)[3:] += 0.25 if outputs[-1].dtype.kind == "f" else 9
        return outputs


class Plodder(LitertAdapter):
    name = "plodder"

    def run(self, inputs):
        time.sleep(0.25)
        return super().run(inputs)


class KilledOnce(LitertAdapter):
    """While it imports. The variable WHO names the process."""

    name = "killed-once"

    @classmethod
    def start(cls):
        if not Path("killed").exists():
            Path("killed").touch()
            os.kill({"host": os.getpid(), "monitor": os.getppid()}[os.environ["WHO"]], signal.SIGKILL)
            time.sleep(600)
        return super().start()
