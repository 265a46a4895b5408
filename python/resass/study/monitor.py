"""The driver's version and the GPU's clocks, from NVML. What it doesn't tell is None."""

import contextlib
import ctypes

from resass.study.files import Json

_SM_CLOCK, _MEMORY_CLOCK, _CORE_SENSOR = 1, 2, 0
_NO_ROOM = 7


class Monitor:
    def __init__(self, bus_id: str) -> None:
        self._library: ctypes.CDLL | None = None
        self._device = ctypes.c_void_p()
        with contextlib.suppress(OSError, AttributeError):
            library = ctypes.CDLL("libnvidia-ml.so.1")
            find = library.nvmlDeviceGetHandleByPciBusId_v2
            if library.nvmlInit_v2() == 0 == find(bus_id.encode(), ctypes.byref(self._device)):
                self._library = library

    def settings(self) -> Json:
        version, limit = ctypes.create_string_buffer(96), self._read("GetEnforcedPowerLimit")
        if self._library:
            self._library.nvmlSystemGetDriverVersion(version, len(version))
        return {
            "driver": version.value.decode() or None,
            "max_sm_mhz": self._read("GetMaxClockInfo", _SM_CLOCK),
            "power_limit_watts": limit and limit // 1000,
        }

    def clocks(self) -> Json:
        return {
            "sm_mhz": self._read("GetClockInfo", _SM_CLOCK),
            "memory_mhz": self._read("GetClockInfo", _MEMORY_CLOCK),
            "celsius": self._read("GetTemperature", _CORE_SENSOR),
        }

    def processes(self) -> int | None:
        """How many have the GPU open. Given no room for their list, NVML tells its length."""
        count = ctypes.c_uint()
        function = getattr(self._library, "nvmlDeviceGetComputeRunningProcesses_v3", None)
        if not function or function(self._device, ctypes.byref(count), None) not in (0, _NO_ROOM):
            return None
        return count.value

    def _read(self, query: str, *arguments: int) -> int | None:
        value = ctypes.c_uint()
        function = getattr(self._library, f"nvmlDevice{query}", None)
        if not function or function(self._device, *arguments, ctypes.byref(value)):
            return None
        return value.value
