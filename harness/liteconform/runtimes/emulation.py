"""Sets up a runtime's Arm build in the cache, with a QEMU and a Python to run it."""

import hashlib
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

from liteconform.errors import InputError, UnavailableError
from liteconform.runtimes.environments import ensure, folder_named, tested_version
from liteconform.runtimes.releases import find_release
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.runtimes.uv import Progress, UvError, run_uv
from liteconform.support.files import LOCK_FILE

_RATTLER, _QEMU = "py-rattler==0.30.*", "10"
_PYTHON = f"3.{sys.version_info.minor}"
"""The same as ours, so that its bytecode can be compiled without emulation."""
_SYSTEM = (f"python={_PYTHON}", "libstdcxx", "sysroot_linux-aarch64=2.39")
_SYSROOT = "linux-aarch64/aarch64-conda-linux-gnu/sysroot"
_WHEELS_FOR = "aarch64-manylinux_2_39"


def emulated_python(spec: RuntimeSpec, progress: Progress) -> tuple[str, ...]:
    """Return the command for a Python on the processor that a runtime names, with that runtime installed."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise UnavailableError("cpu= needs Linux on x86-64. Leave it out to judge this machine's own processor")
    machine = folder_named(f"qemu=={_QEMU}+python{_PYTHON}@tested")
    ensure(machine, lambda draft: _make_machine(draft, machine, progress))
    qemu = machine / "linux-64/bin/qemu-execve-aarch64"
    listed = subprocess.run([qemu, "-cpu", "help"], capture_output=True, text=True).stdout
    if spec.cpu not in (known := re.findall(r"(?m)^\s+((?:cortex-a(?:[357]\d+\w*)|neoverse-|a64|max)\S*)", listed)):
        raise InputError(f"QEMU has no 64-bit Arm processor named {spec.cpu!r}; it has {', '.join(known)}")
    package = spec.adapter.packages[0]
    version = find_release(package, spec.version).version if spec.version else tested_version(spec.adapter)
    recipe = hashlib.sha256(repr((machine, spec.adapter.arm_packages, LOCK_FILE.read_text())).encode()).hexdigest()
    folder = folder_named(f"{spec.name}=={version}+arm{f'.python{_PYTHON}' if spec.version else f'@{recipe[:8]}'}")
    ensure(folder, lambda draft: _make_environment(draft, machine, spec, version, progress))
    return str(qemu), "-cpu", spec.cpu, "-L", str(machine / _SYSROOT), str(folder / "bin/python"), "-I"


def _make_machine(draft: Path, folder: Path, progress: Progress) -> None:
    progress(f"QEMU and a Python for Arm: not installed here, so setting them up once in {folder}")
    script = ["run", "--quiet", "--no-project", "--isolated", "--python", sys.executable, "--with", _RATTLER]
    script += ["python", "-I", str(Path(__file__).with_name("conda.py")), str(draft)]
    try:
        run_uv(*script, "linux-64", f"qemu-execve-aarch64={_QEMU}")
        run_uv(*script, "linux-aarch64", *_SYSTEM)
    except UvError as error:
        raise UnavailableError(f"setting up QEMU from conda-forge failed.\n{error}") from error
    # QEMU's package brings an older sysroot of its own, and the locales take 440 MB.
    for needless in ("index", "packages", "linux-64/aarch64-conda-linux-gnu", f"{_SYSROOT}/lib64/locale"):
        shutil.rmtree(draft / needless)
    library = draft / f"linux-aarch64/lib/python{_PYTHON}"
    subprocess.run([sys.executable, "-I", "-m", "compileall", "-qq", library], capture_output=True)
    (draft / "bin").mkdir()
    (draft / "bin/python").symlink_to("../linux-aarch64/bin/python")


def _make_environment(draft: Path, machine: Path, spec: RuntimeSpec, version: str, progress: Progress) -> None:
    title, (runtime, *others) = f"{spec.name} {version} for Arm", spec.adapter.arm_packages
    progress(f"{title}: not installed here, so setting it up once")
    target = ["--target", str(draft / f"lib/python{_PYTHON}/site-packages"), "--python", sys.executable]
    wheels = ["--python-platform", _WHEELS_FOR, "--only-binary", ":all:", "--compile-bytecode"]
    pins = [] if spec.version else ["--constraints", LOCK_FILE.name]
    try:
        run_uv("pip", "install", *target, *wheels, *pins, f"{runtime}=={version}", *others, "numpy")
    except UvError as error:
        raise UnavailableError(f"setting up its Arm build failed.\n{error}") from error
    (draft / "bin").mkdir()
    (draft / "bin/python").symlink_to(machine / "linux-aarch64/bin/python")
    (draft / "pyvenv.cfg").write_text(f"home = {machine / 'linux-aarch64/bin'}\n")
