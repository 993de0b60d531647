"""Installs packages from conda-forge with py-rattler. It is a script, which uv runs in an environment of its own.

Usage: conda.py FOLDER PLATFORM PACKAGE...
"""

import asyncio
import os
import sys
from pathlib import Path


async def main(folder: Path, platform: str, packages: list[str]) -> None:
    import rattler

    # No script of a package is run, so the system that is described needn't be this one.
    system = rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides(libc=rattler.Override.string("2.39")))
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=folder / "index"),
        platforms=[platform, "noarch"],
        virtual_packages=system if platform != "linux-64" else rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        folder / platform,
        cache_dir=folder / "packages",
        platform=rattler.Subdir(platform),
        show_progress=False,
    )


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:]))
    os._exit(0)  # rattler's threads may still be running, and can crash an interpreter that shuts down in order
