"""The build backend through which pip builds the wheel from a checkout."""

import subprocess
from pathlib import Path


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    script = Path(__file__).resolve().parents[2] / "scripts/package"
    path = subprocess.check_output([script, "--wheel", wheel_directory], text=True)
    return Path(path.splitlines()[-1]).name
