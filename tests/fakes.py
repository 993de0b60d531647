"""Adapters that misbehave on purpose, to test the harness's own fault handling. LiteRT does their real work."""

import ctypes
import os
import signal
import socket
import sys
import time
from pathlib import Path

import numpy as np

from liteconform.adapters import Setting
from liteconform.adapters.tflite import LitertAdapter

SCRIBBLED = []


def _segfault():
    ctypes.string_at(0)


def _hog():
    held = []
    for _ in range(40):
        held.append(np.ones(50 << 20, np.uint8))
        time.sleep(0.01)


def _flood(megabytes=100):
    for _ in range(megabytes):
        os.write(1, b"x" * (1 << 20))


def _babble():
    while True:
        _flood(1)


def _raise(error):
    raise error


def _mutter():
    ctypes.CDLL(None).printf(b"unsupported \xff\x1b[31m ``` <b>|</b>\n")
    raise RuntimeError("failed")


FAULTS = {
    "none": lambda: None,
    "segfault": _segfault,
    "abort": os.abort,
    "exit": lambda: os._exit(0),
    "sys-exit": lambda: sys.exit(7),
    "hang": lambda: (Path("hanging").touch(), time.sleep(600)),
    "hog": _hog,
    "flood": _flood,
    "babble": _babble,
    "refuse": lambda: _raise(ValueError("no such operator")),
    "mutter": _mutter,
    "slip": lambda: os.no_such_function(),
    "kill-host": lambda: (os.kill(os.getppid(), signal.SIGKILL), time.sleep(600)),
    "read-stdin": lambda: os.read(0, 100),
}


class Faulty(LitertAdapter):
    """Commits a fault at a stage, on models with 7 slots."""

    name = "faulty"
    prints_errors = True
    valid_settings = {  # noqa: RUF012
        **LitertAdapter.valid_settings,
        "fault": Setting("none", tuple(FAULTS)),
        "stage": Setting("run"),
    }

    def commit(self, stage, path):
        probe = self.api.Interpreter(model_path=str(path))
        if stage == self.settings["stage"] and probe.get_output_details()[0]["shape"][1] == 7:
            FAULTS[self.settings["fault"]]()

    def convert(self, model):
        self.commit("convert", model)
        copy = model.with_name("copy.tflite")
        copy.write_bytes(model.read_bytes())
        return copy

    def load(self, path, interface):
        self.path = path
        self.commit("load", path)
        super().load(path, interface)

    def run(self, inputs):
        self.commit("run", self.path)
        return super().run(inputs)


class Liar(LitertAdapter):
    """Answers wrongly in the way that `lie` names."""

    name = "liar"
    valid_settings = {**LitertAdapter.valid_settings, "lie": Setting("none"), "file": Setting("")}  # noqa: RUF012
    runs = 0

    def load(self, path, interface):
        self.whole, self.backbone = "image" in interface.inputs, "boxes" not in interface.outputs
        super().load(path, interface)

    def run(self, inputs):
        lie = self.settings["lie"]
        outputs = super().run(inputs)
        self.runs += 1
        if lie == "then-crash" and self.runs == 2:
            _segfault()
        if self.backbone:
            return outputs
        if lie == "once" and not Path(self.settings["file"]).exists():
            Path(self.settings["file"]).touch()
            lie = "labels"
        if lie in ("labels", "then-crash") or SCRIBBLED:
            outputs[1] = outputs[1] + 1
        if lie == "scribble" and outputs[0].shape[1] == 7:
            SCRIBBLED.append("on memory that the next case would use")
        if lie == "xy-and-worse-when-whole" and self.whole:
            outputs[2] = outputs[2] - 3
        if lie.startswith("xy"):
            outputs[0] = outputs[0][..., [1, 0, 3, 2]]
        return outputs[:3] if lie == "three-outputs" else outputs


class Caller(LitertAdapter):
    """Tries to reach a port on this machine, and refuses with what came of it."""

    name = "caller"
    valid_settings = {"port": Setting(1)}  # noqa: RUF012

    def load(self, path, interface):
        socket.create_connection(("127.0.0.1", self.settings["port"]), timeout=2).close()
        raise RuntimeError("connected")


class Victim(Faulty):
    """Has one of its worker's processes killed, once, as if from outside."""

    name = "victim"
    valid_settings = {**Faulty.valid_settings, "who": Setting(""), "file": Setting("")}  # noqa: RUF012

    def commit(self, stage, path):
        if stage == self.settings["stage"] and not Path(self.settings["file"]).exists():
            Path(self.settings["file"]).touch()
            monitor = os.getsid(0)
            os.kill(
                {"runner": os.getpid(), "host": os.getppid(), "monitor": monitor}[self.settings["who"]], signal.SIGKILL
            )
            time.sleep(600)


class Sleeper(LitertAdapter):
    name = "sleeper"

    def load(self, path, interface):
        time.sleep(600)


class SlowStarter(LitertAdapter):
    name = "slow-starter"

    @classmethod
    def start(cls):
        Path("importing").touch()
        time.sleep(600)


class Broken(LitertAdapter):
    name = "broken"

    @classmethod
    def start(cls):
        raise ImportError("libbroken.so: cannot open shared object file")


class Doomed(LitertAdapter):
    name = "doomed"

    @classmethod
    def start(cls):
        os.write(2, b"illegal instruction set\n")
        os.abort()


ADAPTERS = (Faulty, Liar, Caller, Victim, Sleeper, SlowStarter, Broken, Doomed)
