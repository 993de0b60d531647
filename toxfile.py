"""An environment that skips for want of its Python leaves a folder, on which tox's next run would fail."""

import shutil

from tox.plugin import impl
from tox.tox_env.api import ToxEnv


@impl
def tox_env_teardown(tox_env: ToxEnv) -> None:
    if tox_env.name in tox_env.core["env_list"].envs and not (tox_env.env_dir / "pyvenv.cfg").exists():
        shutil.rmtree(tox_env.env_dir, ignore_errors=True)
