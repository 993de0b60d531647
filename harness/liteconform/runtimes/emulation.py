"""Sets up a runtime's Arm build in the cache, with a QEMU and a Python to run it."""

import hashlib
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

from liteconform.errors import InputError, UnavailableError
from liteconform.runtimes.debian import debian_python
from liteconform.runtimes.environments import ensure, folder_named, tested_version
from liteconform.runtimes.releases import find_release
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.runtimes.uv import Progress, UvError, run_uv
from liteconform.runtimes.worker.identity import own_processors
from liteconform.support.files import LOCK_FILE

_RATTLER, _QEMU = "py-rattler==0.30.*", "10"
_PYTHON = f"3.{sys.version_info.minor}"
"""The same as ours, so that its bytecode can be compiled without emulation."""
_SYSTEM = (f"python={_PYTHON}", "libstdcxx", "sysroot_linux-aarch64=2.39")
_SYSROOT = "linux-aarch64/aarch64-conda-linux-gnu/sysroot"
_IS_X86 = platform.machine() == "x86_64"
_WHEELS_FOR = "aarch64-manylinux_2_39"


def emulated_python(spec: RuntimeSpec, progress: Progress) -> tuple[str, ...]:
    """Return the command for a Python on the processor that a runtime names, with that runtime installed."""
    if sys.platform != "linux":
        raise UnavailableError("cpu= needs Linux. Leave it out to judge this machine's own processor")
    machine = _machine()
    qemu = _qemu(machine)
    ensure(machine, lambda draft: _make_machine(draft, machine, progress))
    listed = subprocess.run([qemu, "-cpu", "help"], capture_output=True, text=True).stdout
    if spec.cpu not in (known := re.findall(r"(?m)^\s+((?:cortex-a(?:[357]\d+\w*)|neoverse-|a64|max)\S*)", listed)):
        raise InputError(f"QEMU has no 64-bit Arm processor named {spec.cpu!r}; it has {', '.join(known)}")
    if not spec.adapter.packages:
        return str(qemu), "-cpu", spec.cpu, *debian_python(spec.adapter, progress)
    package = spec.adapter.packages[0]
    version = find_release(package, spec.version).version if spec.version else tested_version(spec.adapter)
    recipe = hashlib.sha256(repr((machine, spec.adapter.arm_packages, LOCK_FILE.read_text())).encode()).hexdigest()
    folder = folder_named(f"{spec.name}=={version}+arm{f'.python{_PYTHON}' if spec.version else f'@{recipe[:8]}'}")
    ensure(folder, lambda draft: _make_environment(draft, machine, spec, version, progress))
    return str(qemu), "-cpu", spec.cpu, "-L", str(machine / _SYSROOT), str(folder / "bin/python"), "-I"


def arm_linker() -> list[str]:
    """Return a linker for Arm's object files, followed by the libraries that it is to link them with."""
    machine = _machine()
    linker = machine / "linux-64/bin/aarch64-conda-linux-gnu-ld" if _IS_X86 else "ld"
    return [*map(str, (linker, machine / _SYSROOT / "lib64/libm.so.6", machine / "linux-aarch64/lib/libgcc_s.so.1"))]


def _machine() -> Path:
    return folder_named(f"qemu=={_QEMU}+python{_PYTHON}@ld")


def _qemu(machine: Path) -> Path:
    if _IS_X86:
        return machine / "linux-64/bin/qemu-execve-aarch64"
    if found := shutil.which("qemu-aarch64"):
        return Path(found)
    raise UnavailableError(
        f"this machine has {' and '.join(own_processors()) or 'another processor'}, which is judged if you leave cpu= "
        "out. To emulate another, install QEMU's qemu-aarch64, which Debian has in qemu-user"
    )


def _make_machine(draft: Path, folder: Path, progress: Progress) -> None:
    progress(f"QEMU and a Python for Arm: not installed here, so setting them up once in {folder}")
    script = ["run", "--quiet", "--no-project", "--isolated", "--python", sys.executable, "--with", _RATTLER]
    script += ["python", "-I", str(Path(__file__).with_name("conda.py")), str(draft)]
    try:
        if _IS_X86:  # conda-forge has no QEMU that runs on Arm
            run_uv(*script, "linux-64", f"qemu-execve-aarch64={_QEMU}", "binutils_impl_linux-aarch64")
        run_uv(*script, "linux-aarch64", *_SYSTEM)
    except UvError as error:
        raise UnavailableError(f"setting up QEMU from conda-forge failed.\n{error}") from error
    # QEMU's package brings an older sysroot of its own, and the locales take 440 MB.
    for needless in ("index", "packages", "linux-64/aarch64-conda-linux-gnu/sysroot", f"{_SYSROOT}/lib64/locale"):
        shutil.rmtree(draft / needless, ignore_errors=True)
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
