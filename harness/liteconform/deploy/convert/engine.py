"""The engine that commands use, which can also write ONNX by itself."""

from dataclasses import replace

from liteconform.adapters.written_onnx import WrittenOnnxAdapter
from liteconform.judging.engine import Engine
from liteconform.judging.known.entries import Deviation
from liteconform.model.case import Case, Outcome
from liteconform.results import Failure, Verdict
from liteconform.runtimes.cache import Conversion
from liteconform.runtimes.interface import interface_of
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.support import activity


class WritingEngine(Engine):
    """For `WrittenOnnxAdapter`, our writer takes the converter's place, and is judged in the same way."""

    def converting(self, spec: RuntimeSpec, case: Case, refresh: bool = False) -> tuple[Outcome, Conversion | None]:
        if spec.adapter is not WrittenOnnxAdapter:
            return super().converting(spec, case, refresh)
        from liteconform.deploy.onnx.write import UnwritableError, port_names, write_onnx  # which imports onnx

        graph = case.graph
        try:
            with activity.during("Writing the model as ONNX"):
                file = Conversion("model.onnx", write_onnx(graph, self.kernel_sets), "")
        except UnwritableError as error:
            return Outcome((), Failure(Verdict.REFUSED, "convert", str(error))), None
        inputs, outputs = port_names(graph)
        interface = replace(interface_of(graph), inputs=inputs, outputs=outputs)
        runs = ([arrays[key] for key in graph.input_keys] for arrays in case.inputs)
        outcome, _ = self.pool(spec).run_file(
            file, graph.inputs, graph.outputs, runs, spec.effective, interface=interface
        )
        return replace(outcome, cached=False), file

    def in_force(self, spec: RuntimeSpec) -> list[Deviation]:
        return _relevant(spec, super().in_force(spec))

    def on_record(self, spec: RuntimeSpec) -> list[Deviation]:
        return _relevant(spec, super().on_record(spec))


def _relevant(spec: RuntimeSpec, entries: list[Deviation]) -> list[Deviation]:
    """Leave out tf2onnx's deviations where it has no part, lest one of them excuse a mistake of ours."""
    return [each for each in entries if spec.adapter is not WrittenOnnxAdapter or "tf2onnx" not in each.component]
