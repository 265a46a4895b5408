"""launches.py FOLDER: gives a conversion unusual but valid launches."""

import ctypes
import shutil
import subprocess
import sys
import tempfile
import time
from ctypes import byref, c_size_t, c_uint64, c_void_p
from pathlib import Path

import torch
from common import (
    BLOCK,
    CONVERSION,
    FOLDER,
    ORIGINAL,
    SYMBOL,
    Kernel,
    Place,
    Problem,
    Sizes,
    capture,
    count_edges,
    driver,
    error,
    instantiate,
    launch_of,
    made,
    ordinary,
    place,
    random,
    replay,
    run_checks,
    update,
)
from resass import load
from resass.runtime import BadArgument, Refused

CLOSE = 2e-3
torch.zeros(1, device="cuda")
original, converted = driver.Function(ORIGINAL, SYMBOL), Kernel(CONVERSION)
ENTRIES = range(len(converted.entries))


def compare(problem):
    expected = problem.run(original)
    errors = []
    for entry in ENTRIES:
        problem.out.zero_()
        errors.append(error(problem.run(converted, entry), expected))
    return all(each < CLOSE for each in errors), f"errors by entry {[f'{e:.1e}' for e in errors]}"


def refusal(problem, captured=False):
    """`select_entry` has no stream, so only a launch can tell that it is captured."""
    try:
        if captured:
            problem.enqueue(converted)
        else:
            converted.select_entry(problem.grid, BLOCK, problem.params)
    except Refused as refused:
        return refused.guard
    return None


def in_place():
    packed, same = random(8, 1500, 12), []
    for entry in ENTRIES:
        q, k, v = packed.clone().split([8, 2, 2], 2)
        expected = Problem(q, k, v).run(converted, entry)
        same.append(torch.equal(Problem(q, k, v, q).run(converted, entry), expected))
    return all(same), f"the same bits as out of place, by entry {same}"


def over_keys():
    q, k, v = (random(2, 100, 4) for _ in range(3))
    guards = [refusal(Problem(q, k, v, out)) for out in (k, v)]
    return guards == ["overlap"] * 2, f"refused by {guards}"


def packed_over(rows):
    """One packed sequence whose output lies `rows` after its queries, as slices of one tensor."""
    q, k, v = random(1, 100 + rows, 12).split(4, 2)
    offsets = torch.tensor([0, 100], dtype=torch.int32, device="cuda")
    more = dict.fromkeys(("query_offsets", "key_offsets"), offsets.data_ptr())
    inputs = q[:, :100], k[:, :100], v[:, :100]
    expected = Problem(*inputs, **more).run(converted)
    return torch.equal(Problem(*inputs, q[:, rows:], **more).run(converted), expected)


def packed_beside():
    same = [packed_over(rows) for rows in (0, 100)]
    return all(same), f"the same bits in place, and right after the queries: {same}"


def packed_overlap():
    """It ends the context, so it has a process of its own."""
    program = [sys.executable, "-B", __file__, FOLDER, "overlap"]
    ended = subprocess.run(program, timeout=60, capture_output=True, text=True)
    errors = [line for line in ended.stderr.splitlines() if "CUDA error" in line]
    return ended.returncode != 0 and bool(errors), f"stopped with {errors[:1]}"


def freed_keys():
    q, keys = random(2, 100, 4), driver.Buffer(bytes(64 << 20))
    lengths = torch.zeros(2, dtype=torch.int32, device="cuda")
    k = place(q)._replace(address=keys.address + (32 << 20))
    problem = Problem(q, k, k, sizes=Sizes(2, 4, 4, 100, 100), used_keys=lengths.data_ptr())
    guards = [refusal(problem)]
    problem.run(converted).cpu()
    keys.free()
    guards.append(refusal(problem))
    return guards == [None, "input-address"], f"before and after the free, refused by {guards}"


def memory_of_other_kinds():
    problem, guards, size = ordinary(1, 8), {}, c_size_t(1 << 21)

    def note(kind, address):
        q, _, v, out = map(place, problem.tensors)
        launch = launch_of(Sizes(1, 4, 4, 8, 8), q, q._replace(address=address), v, out, 64)
        problem.grid, problem.params = launch
        guards[kind] = refusal(problem, captured=kind == "graph")

    def in_graph():
        stream = c_void_p(torch.cuda.current_stream().cuda_stream)
        note("graph", made("cuMemAllocAsync", size, stream).value)

    note("managed", made("cuMemAllocManaged", size, 1).value)
    note("pinned", made("cuMemAllocHost_v2", size).value)
    note("pool", made("cuMemAllocAsync", size, None).value)
    capture(in_graph)
    return not any(guards.values()), f"refused by {guards}"


def negative_strides():
    q, k, v = (random(3, 300, 4) for _ in range(3))
    last = (place(t).moved(2 * t.stride(0))._replace(batch=-t.stride(0)) for t in (q, k, v))
    return compare(Problem(*last, torch.zeros_like(q), Sizes(3, 4, 4, 300, 300)))


def huge_device_sizes():
    """200 queries at the end of more than 2^25 keys, which begin at an offset above 2^24."""
    q, keys = random(1, 200, 1), random(1, 2**23 + 1024, 1)
    # Rows that overlap keep the tensor small.
    k = Place(keys.data_ptr(), 0, 8, 0)
    offsets = torch.tensor([2**24 + 77, 2**24 + 2**25 + 500], dtype=torch.int32, device="cuda")
    return compare(Problem(q, k, k, sizes=Sizes(1, 1, 1, 200, 1), key_offsets=offsets.data_ptr()))


def captures():
    small, large = ordinary(1, 64), ordinary(16, 2048)
    graphs = [
        capture(lambda each=each: [each.enqueue(converted) for _ in range(2)])
        for each in (small, large)
    ]
    edges, executable = count_edges(graphs[0]), instantiate(graphs[0])
    update(executable, graphs[1])
    same = torch.equal(replay(executable, large), large.run(converted))
    return edges == 1 and same, f"{edges} plain edge; after an update the same bits: {same}"


def package():
    attention, problem = load(CONVERSION), ordinary()
    inputs = [each.transpose(1, 2) for each in problem.tensors[:3]]
    out, _ = attention(*inputs, params={388: 150, 392: 20})
    difference = error(out.transpose(1, 2), problem.run(original))
    try:
        attention(*inputs)
    except BadArgument as raised:
        return difference < CLOSE, f"error {difference:.1e}; without the window: {raised}"
    return False, "a call without the window ran"


def address_query_cost():
    kind, answer = ctypes.c_int(2), ctypes.c_uint()
    query, tensor = ctypes.CDLL("libcuda.so.1").cuPointerGetAttributes, random(8)
    arguments = byref(kind), (c_void_p * 1)(ctypes.addressof(answer)), c_uint64(tensor.data_ptr())
    times = []
    for count in (0, 1):
        start = time.perf_counter()
        for _ in range(50_000):
            query(count, *arguments)
        times.append((time.perf_counter() - start) * 20_000)
    return answer.value == 2, f"{times[1]:.0f} ns through ctypes, {times[0]:.0f} for no attribute"


def graphs_under_resass_exec():
    with tempfile.TemporaryDirectory() as folder:
        for path in FOLDER.glob(f"{CONVERSION.name}*"):
            Path(shutil.copy(path, folder)).chmod(0o644)
        program = [sys.executable, "-B", Path(__file__).with_name("graphs.py"), FOLDER]
        code = subprocess.run(
            ["resass-exec", "--use", folder, "--", *program], timeout=60
        ).returncode
    return code == 0, f"exit code {code}"


def contexts_come_and_go():
    contexts, sums = [], []
    kernel = None
    for _ in range(3):
        contexts.append(made("cuCtxCreate_v2", 0, 0))
        try:
            kernel = kernel or Kernel(CONVERSION)
            ones, out, lse = (driver.Buffer(word * 4096) for word in (b"\x00\x3c", b"00", b"00"))
            places = [Place(each.address, 0, 64, 0) for each in (ones, ones, ones, out)]
            grid, params = launch_of(Sizes(1, 1, 1, 64, 64), *places, lse.address)
            kernel.launch(grid, BLOCK, params)
            sums.append(torch.frombuffer(bytearray(out.read()), dtype=torch.half).float().mean())
        finally:
            driver.call("cuCtxDestroy_v2", contexts[-1])
    kernel.close()
    seen = f"{len({c.value for c in contexts})} addresses for 3 contexts, means {sums}"
    return all(abs(each - 1) < CLOSE for each in sums), seen


if sys.argv[2:] == ["overlap"]:
    sys.exit(not packed_over(99))
CHECKS = [in_place, over_keys, packed_beside, packed_overlap]
CHECKS += [negative_strides, captures, package, address_query_cost]
# A fault in one of these would spoil those after it.
CHECKS += [graphs_under_resass_exec, memory_of_other_kinds, contexts_come_and_go, freed_keys]
sys.exit(bool(run_checks([*CHECKS, huge_device_sizes])))
