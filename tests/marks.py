import os

import pytest

from liteconform.runtimes.catalog import adapter_named
from liteconform.runtimes.pythons import system_python

needs_armnn = pytest.mark.skipif(
    not (os.environ.get("CI") or system_python(adapter_named("armnn"))), reason="the system has no Arm NN"
)
needs_gpu = pytest.mark.skipif(
    not (os.environ.get("CI") or os.environ.get("VK_ICD_FILENAMES")), reason="VK_ICD_FILENAMES names no Vulkan driver"
)
needs_qemu = pytest.mark.skipif(not os.environ.get("CI"), reason="QEMU and a Python for Arm are set up only under CI")
