"""Keeps some multiprocessors busy on another stream, as a communication kernel does."""

import contextlib
import ctypes
import functools
import math
import time

import torch
from resass.study import driver

SHARED_BYTES, MAX_DYNAMIC_SHARED_BYTES = 227 * 1024, 8
# Each block sets its own word, and then waits for word 0, or for five seconds.
SOURCE = b"""
.version 8.0
.target sm_90
.address_size 64
.visible .entry hold(.param .u64 words) {
  .reg .b64 base, own, start, now;
  .reg .b32 word;
  .reg .pred waits;
  ld.param.u64 base, [words];
  mov.u32 word, %ctaid.x;
  mad.wide.u32 own, word, 4, base;
  st.volatile.u32 [own+4], 1;
  mov.u64 start, %globaltimer;
again:
  nanosleep.u32 20000;
  mov.u64 now, %globaltimer;
  sub.u64 now, now, start;
  ld.volatile.u32 word, [base];
  setp.eq.u32 waits, word, 0;
  setp.lt.and.u64 waits, now, 5000000000, waits;
  @waits bra again;
}
"""


@functools.cache
def function():
    module, handle = ctypes.c_void_p(), ctypes.c_void_p()
    driver.call("cuModuleLoadData", ctypes.byref(module), SOURCE)
    driver.call("cuModuleGetFunction", ctypes.byref(handle), module, b"hold")
    driver.call("cuFuncSetAttribute", handle, MAX_DYNAMIC_SHARED_BYTES, SHARED_BYTES)
    return handle


@contextlib.contextmanager
def holding(share):
    blocks = math.floor(share * torch.cuda.get_device_properties().multi_processor_count)
    words, stream = torch.zeros(1 + blocks, dtype=torch.int32).pin_memory(), torch.cuda.Stream()
    address = ctypes.c_uint64(words.data_ptr())
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(address))
    torch.cuda.synchronize()
    launch = (blocks, 1, 1, 1, 1, 1, SHARED_BYTES, ctypes.c_void_p(stream.cuda_stream))
    driver.call("cuLaunchKernel", function(), *launch, arguments, None)
    while not words[1:].all() and not stream.query():
        time.sleep(1e-3)
    try:
        yield
        assert not stream.query(), "the multiprocessors were not held to the end"
    finally:
        words[0] = 1
        stream.synchronize()
