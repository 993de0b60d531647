"""The calls that load a converted file as it was judged, in words, with each setting that its verdict depends on."""

from liteconform.adapters.compiled_model import KERNEL_MODES, XNNPACK_FLOAT16
from liteconform.adapters.onnxruntime import LEVELS
from liteconform.adapters.openvino import PRECISIONS
from liteconform.adapters.tflite import RESOLVERS
from liteconform.results import Settings
from liteconform.runtimes.spec import RuntimeSpec

_INTERPRETER = (
    "Load it with Interpreter(model_path=FILE, num_threads={threads}, "
    "experimental_op_resolver_type=OpResolverType.{resolver}), and feed and read it by position."
)
_COMPILED = (
    "Load it with CompiledModel.from_file(FILE, options=Options({accelerators}, "
    "CpuOptions({threads}, CpuKernelMode.{mode}{flags}), GpuOptions(enforce_f32={single}))), and feed and read its "
    "buffers by position."
)
_CALLS = {
    "onnxruntime": (
        "Load it with onnxruntime.InferenceSession(FILE, options, providers=[{provider!r}]), where the SessionOptions "
        "have graph_optimization_level = GraphOptimizationLevel.{level} and intra_op_num_threads = {threads}. "
        "Feed and read it by name."
    ),
    "mnn": (
        "Load it with MNN.nn.load_module_from_file(FILE, input names, output names, thread_num={threads}, "
        "backend=MNN.expr.Backend.{backend}{low}). Give forward() a variable for each input in the format NHWC, "
        "whatever its rank and its layout, and convert an output that is in NC4HW4 to NHWC."
    ),
    "tvm": (
        "Set TVM_NUM_THREADS={threads}, load it with tvm.relax.VirtualMachine(tvm.runtime.load_module(FILE), "
        "device)['main'], and feed and read it by position. It is machine code for {machine}."
    ),
    "openvino": (
        "Load it with openvino.Core().compile_model(FILE, 'CPU', {{'INFERENCE_PRECISION_HINT': {hint!r}, "
        "'INFERENCE_NUM_THREADS': {threads}}}), and feed and read it by position."
    ),
    "opencv": (
        "Call cv2.setNumThreads({threads}), and load it with cv2.dnn.readNetFromTFLite(FILE). Give each input as "
        "setInput(cv2.Mat(array, wrap_channels=False), name), and read the outputs with forward(output names)."
    ),
    "iree": (
        "Load it with iree.runtime.load_vm_flatbuffer(content, driver='local-sync'), and feed and read its main by "
        "position. It is machine code for the processor that this record names. An unsigned output comes as signed, "
        "so view it as its dtype."
    ),
    "tflm": (
        "Load it with tflite_micro's Interpreter.from_file(FILE, arena_size={arena_mib} << 20), which may be more room "
        "than it needs, and feed and read it by position."
    ),
    "one": "Load it with onert.infer.session(FILE, {backend!r}), and feed and read it by position.",
    "armnn": (
        "Parse it with pyarmnn.ITfLiteParser().CreateNetworkFromBinaryFile(FILE), optimise it for the backend "
        "{backend} and then CpuRef, with reduceFp32ToFp16={half}, and feed and read it by name."
    ),
    "litert": _INTERPRETER,
    "tflite": _INTERPRETER,
}


def loading(spec: RuntimeSpec, settings: Settings) -> str:
    """Return how to load and call a file. `settings` are those of the runtime's that may be passed on."""
    given = spec.effective
    if spec.name not in _CALLS:
        listed = ", ".join(f"{key}={value}" for key, value in settings.items())
        return f"Feed and read it by position{f', with the settings {listed}' * bool(listed)}."
    kernels, accelerator = str(given.get("kernels")), given.get("accelerator", "none")
    is_half = given.get("precision") == "half"
    return (_CALLS[spec.name] if accelerator == "none" else _COMPILED).format(
        **given,
        resolver=RESOLVERS.get(kernels),
        mode=KERNEL_MODES.get(kernels),
        level=LEVELS.get(str(given.get("optimisation"))),
        accelerators="HardwareAccelerator.GPU | " * (accelerator == "gpu") + "HardwareAccelerator.CPU",
        hint=PRECISIONS.get(str(given.get("precision"))),
        single=not is_half,
        half=is_half,
        machine=spec.cpu or f"this platform and the target {given.get('target')}",
        low=", precision_mode=MNN.expr.PrecisionMode.Low" * is_half,
        flags=f", xnnpack_flags={XNNPACK_FLOAT16}" * (is_half and accelerator == "cpu"),
    )
