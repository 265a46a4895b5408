"""Launches of the kernels in this folder. Small ones suit the CPU, and the others fill a GPU."""

from collections.abc import Iterator

from launches import BITS, Launch, buffer, constant, normal, output, scalars, sequence, uniform


def ours(source, name, grid, block, parameters, **fields):
    return Launch(name, source, name, grid, block, parameters, **fields)


def each(source, name, count, out, source_type, contents, *rest, **fields):
    """A thread for each element. Types may end in a vector's width, as in `f32x4`."""

    def typed(text):
        element, _, width = text.partition("x")
        return element, [count, int(width or 1)]

    buffers = [output("out", *typed(out)), buffer("in", *typed(source_type), contents)]
    return ours(source, name, count // 256, 256, [*buffers, *rest], **fields)


def control(small):
    n = 512 if small else 1 << 21
    file = "control"
    yield each(file, "collatz", n, "u16", "u32", uniform(1, 1e3 if small else 1e6), n - 3)
    side = 30 if small else 2000
    picture = [output("out", "i32", [side, side]), side, side, 2.5 / side, 100]
    yield ours(file, "mandelbrot", [-(-side // 16)] * 2, [16, 16], picture)
    yield each(file, "nestedExits", n, "u32", "u32", BITS, n)
    program = buffer("program", "u8", 32, uniform(0, 8))
    yield each(file, "interpreter", n, "u32", "u32", BITS, program, 32)
    yield each(file, "nestedCalls", n, "u32x2", "u32x2", uniform(1, 1e7), n - 5)
    yield each(file, "genericPointers", n, "i32", "i32", uniform(0, 1e8))
    rows = max(n // 8, 256)
    columns = [output("out", "f32", rows), buffer("in", "f32", [21, rows], normal())]
    yield ours(file, "stackSort", rows // 256, 256, [*columns, rows, 21])
    taps = buffer("taps", "f32", 33, normal(), variable="taps")
    signal = [output("out", "f32", n), buffer("in", "f32", n + 160, normal()), 16]
    yield ours(file, "constantFilter", n // 256, 256, signal, variables=[taps])
    total = output("total", "u64", 1, constant(5), variable="codeTotal")
    yield each(file, "deviceData", n * 4, "u32", "u32", BITS, variables=[total])
    coefficients = [1 / (k + 1) for k in range(12)]
    polynomial = [{"u8": 10}, {"i16": -3}, {"f64": 0.1}, *coefficients]
    yield each(file, "structParameter", n * 2, "f32", "f32", normal(), *polynomial)
    keys = buffer("sorted", "i32", n // 2, sequence(0, 3))
    yield each(file, "binarySearch", n, "i32", "i32", uniform(-9, 1.6 * n), keys, n // 2)
    # Timing would print hundreds of lines, so only the small launch prints.
    yield each(file, "printAndAssert", n * 2, "i32", "i32", uniform(0, 1e6), 77 if small else -1)


def numeric(small):
    n = 512 if small else 1 << 21
    file = "numeric"
    vectors = [
        output(
            "y",
            "f32",
            [n, 4],
            normal(),
        ),
        buffer("x", "f32", [n, 4], normal()),
        0.3,
        n,
    ]
    yield ours(file, "saxpy", 1 if small else 1056, 256, vectors)
    # Random bits hold NaNs, subnormals and every exponent.
    yield each(file, "divideAndRoot", n, "f32x4", "f32x2", BITS)
    yield each(file, "trigonometry", n, "f32x4", "f32", normal(10))
    yield each(file, "transcendental", n, "f32x4", "f32x2", normal(2))
    yield each(file, "doubleFunctions", n, "f64x2", "f64", normal(5))
    bodies = 256 if small else 1 << 16
    yield each(file, "gravity", bodies, "f64", "f64x2", normal(), 11 if small else 1024)
    yield each(file, "longDivision", n, "i64x2", "i64x2", BITS)
    yield each(file, "wideHash", n, "u64", "u64", BITS, 19)
    yield each(file, "bitTricks", n, "u32x4", "u32x2", BITS)
    yield each(file, "conversions", n, "u32x4", "f32x2", BITS)
    yield each(file, "halfMath", n, "f16x2", "f16x2", normal(), *scalars("f16", 0.5, -0.7), 30)
    yield each(file, "bfloatMath", n, "bf16x2", "bf16x2", normal(), 0.6, 30)


def cooperative(small):
    n = 1024 if small else 1 << 22
    file = "cooperative"
    side = 64 if small else 2048
    square = [output("out", "f32", [side, side]), buffer("in", "f32", [side, side], normal())]
    yield ours(file, "transpose", [side // 32] * 2, [32, 8], [*square, side])
    yield each(file, "bitonicSort", n // 2, "i32", "i32", BITS, shared=1024)
    blocks = 3 if small else 528
    counted = [output("bins", "u32", 256, constant(0)), buffer("in", "u8", [n, 4], BITS), n]
    yield ours(file, "histogram", blocks, 256, counted)
    slots = n // 16 + 1
    tables = [
        output("maxima", "i32", slots, constant(0)),
        output("masks", "u64", slots, constant(0)),
        output("sums", "f32", slots, constant(0)),
        output("counts", "f16", [slots, 2], constant(0)),
        output("products", "u32", slots, constant(1)),
    ]
    keys = buffer("in", "u32", n // 4, BITS)
    yield ours(file, "scatterAtomics", n // 1024, 256, [*tables, keys, slots])
    sums = [output("total", "f32", 1), output("partial", "f32", blocks)]
    arrived = output("arrived", "u32", 1, constant(0))
    terms = buffer("in", "f32", 2 * n, normal())
    yield ours(file, "lastBlockSum", blocks, 256, [*sums, arrived, terms, 2 * n])
    yield each(file, "warpCollectives", n // 2, "u32x4", "u32", BITS)
    shape = [8, 100] if small else [4096, 1000]
    rows = [output("out", "f32", shape), buffer("in", "f32", shape, normal(3)), shape[1]]
    yield ours(file, "softmax", shape[0] // 4, 128, rows)
    side = 64 if small else 1024
    for name, threads, factor, result, contents in [
        ("pipelinedProduct", 256, "f32", "f32", normal()),
        ("halfProduct", 128, "f16", "f32", normal()),
        ("byteProduct", 128, "i8", "i32", BITS),
    ]:
        factors = [buffer(letter, factor, [side, side], contents) for letter in "ab"]
        product = [output("c", result, [side, side]), *factors, side]
        yield ours(file, name, [side // 64] * 2, threads, product)


def calls(small: bool) -> Iterator[Launch]:
    n = 256 if small else 1 << 20
    file = "calls"
    # In nvcc 13.0's own build for sm_90, one warp in 64 shuffles before its lanes have met again.
    yield each(file, "recursion", n, "u32", "u32", BITS, int(small))
    for name in "mutualRecursion", "virtualCalls", "managedData", "phasedBarrier":
        yield each(file, name, n, "u32", "u32", BITS)
    yield each(file, "passedArguments", n, "f64", "u32", BITS)
    yield each(file, "growingStack", n, "u32", "u32", BITS, 11)
    yield each(file, "negatedProduct", n, "f32x4", "f16x8", normal())


def launches(small):
    return [*control(small), *numeric(small), *cooperative(small), *calls(small)]
