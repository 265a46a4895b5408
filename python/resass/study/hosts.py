"""The processes that use the GPU. They run the prepared folder's own code, in the host's Python."""

import contextlib
import importlib.util
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from resass.runtime import LIBRARY_NAME
from resass.study import driver
from resass.study.errors import Declined
from resass.study.files import Json
from resass.study.plan import RUNNER

_STOPPED_FROM_OUTSIDE = (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP)


class Fault(Exception):
    """A measuring process crashed or hung."""


def default_python() -> str:
    has_torch = importlib.util.find_spec("torch") is not None
    return sys.executable if has_torch else shutil.which("python3") or sys.executable


def describe_host() -> Json:
    try:
        device = driver.Device()
    except driver.DriverError as error:
        return {"unfit": str(error)}
    if device.capability != (9, 0):
        return {"unfit": f"{device.name} isn't a Hopper GPU"}
    if importlib.util.find_spec("torch") is None:
        return {"unfit": f"{sys.executable} has no PyTorch. Name another Python with --python."}
    return {"gpu": device.name, "exclusive": device.exclusive}


@dataclass(frozen=True)
class Host:
    python: str
    prepared: Path

    def command(self, *arguments: str) -> list[str]:
        return [self.python, str(self.prepared / RUNNER), *arguments]

    def environment(self) -> dict[str, str]:
        ours = {"RESASS_RUNTIME": str(self.prepared / LIBRARY_NAME), "PYTHONSAFEPATH": ""}
        return os.environ | ours

    def scrub(self, text: str) -> str:
        """Results get published, so they shouldn't tell where they were made."""
        places = {str(self.prepared): "PREPARED", self.python: "python", f"{Path.home()}/": "~/"}
        for place, name in places.items():
            if len(place) > len("//"):
                text = text.replace(place, name)
        return text

    def describe(self) -> Json:
        command = self.command("describe-host")
        done = subprocess.run(command, env=self.environment(), capture_output=True, text=True)
        try:
            found: Json = json.loads(done.stdout)
        except ValueError:
            found = {"unfit": done.stderr.strip() or f"{self.python} gave no answer"}
        if "unfit" in found:
            raise Declined(f"this host can't run a study: {found['unfit']}")
        return found


class WorkerProcess:
    """It ends when its input does, so it doesn't outlive a run that is killed."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            host.command("serve", str(host.prepared)),
            env=host.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._answers = self._process.stdin, self._process.stdout

    def send(self, action: str, *arguments: object) -> None:
        # If it is gone, `receive` says why.
        with contextlib.suppress(BrokenPipeError):
            self._requests.write(json.dumps([action, arguments]).encode() + b"\n")
            self._requests.flush()

    def receive(self, timeout: float) -> Json:
        if not select.select([self._answers], [], [], timeout)[0]:
            raise Fault(f"no answer in {timeout:g} seconds")
        line = self._answers.readline()
        if line.endswith(b"\n"):
            answer: Json = json.loads(line)
            return answer
        if self._process.wait() in _STOPPED_FROM_OUTSIDE:
            raise KeyboardInterrupt
        self._errors.seek(0)
        lines = self._errors.read().decode(errors="replace").strip().splitlines()
        # The end of a traceback, without its frames.
        last = [line for line in lines[-8:] if line.strip() and not line.startswith(" ")]
        code = self._process.returncode
        raise Fault(self._host.scrub(" ".join(last)) or f"it ended with status {code}")

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        for file in (self._requests, self._answers, self._errors):
            with contextlib.suppress(BrokenPipeError):
                file.close()
