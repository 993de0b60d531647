"""An adapter as it was written for this release, using all that one could."""

import shutil

from liteconform.adapters import Adapter, Interface, Setting, UnavailableSettingError


class OldAdapter(Adapter):
    name = "old"
    modules = ("ai_edge_litert",)
    converter = "copier"
    valid_settings = {"threads": Setting(1), "device": Setting("cpu", ("cpu", "abacus"))}  # noqa: RUF012
    prints_errors = True

    @classmethod
    def start(cls):
        import ai_edge_litert

        return {"ai-edge-litert": ai_edge_litert.__version__}

    def check_settings(self):
        if self.settings["device"] != "cpu":
            raise UnavailableSettingError("there is only a CPU")

    def convert(self, model):
        return shutil.copy(model, model.with_name("copy.tflite")) if self.caching else model

    def load(self, path, interface):
        from ai_edge_litert.interpreter import Interpreter

        self.interface = Interface(interface.inputs, interface.outputs)
        self.interpreter = Interpreter(str(path), num_threads=self.settings["threads"])
        self.interpreter.allocate_tensors()
        self.indices = {detail["name"]: detail["index"] for detail in self.interpreter.get_tensor_details()}

    def run(self, inputs):
        for name, value in zip(self.interface.inputs, inputs, strict=True):
            self.interpreter.set_tensor(self.indices[name], value)
        self.interpreter.invoke()
        return [self.interpreter.get_tensor(self.indices[name]) for name in self.interface.outputs]
