"""Launches of vLLM 0.10.2's kernels, with the sizes of a model of some billion parameters."""

from launches import (
    BITS,
    NULL,
    PERMUTATION,
    Launch,
    buffer,
    constant,
    normal,
    output,
    scalars,
    uniform,
)

HALF, BFLOAT = "IN3c104HalfE", "IN3c108BFloat16E"


def vllm(name, kernel, grid, block, parameters, **fields):
    return Launch(f"vllm-{name}", "vllm", kernel, grid, block, parameters, **fields)


def longs(*values):
    return scalars("i64", *values)


def row_kernels(small):
    """Norms, activations and quantization: a block for each token."""
    tokens, hidden = (2, 1280) if small else (1024, 4096)
    shape, wide = [tokens, hidden], 256 if small else 1024
    x, y = buffer("in", "f16", shape, normal()), output("out", "f16", shape)
    weight = buffer("weight", "f16", hidden, normal(0.2, 1))
    stride, tail = {"i64": hidden}, [1e-5, tokens, hidden]
    codes, scales = output("out", "i8", shape), output("scales", "f32", tokens)
    scale = buffer("scale", "f32", 1, constant(0.02))

    def rows(name, kernel, block, *parameters):
        return vllm(name, kernel, tokens, block, list(parameters))

    yield rows("rms-norm", f"15rms_norm_kernel{HALF}", wide, y, x, stride, weight, *tail)
    for name, element, mangled in ("f16", "f16", HALF), ("bf16", "bf16", BFLOAT):
        both = [output(each, element, shape, normal()) for each in ("in", "residual")]
        parameters = [both[0], stride, both[1], {**weight, "type": element}, *tail]
        yield rows(
            f"add-rms-norm-{name}", f"fused_add_rms_norm_kernel{mangled}Li8E", 256, *parameters
        )
    terms = [buffer("weight", "f16", 3, normal()), buffer("bias", "f16", 1, normal())]
    yield rows("poly-norm", f"poly_norm_kernel{HALF}Li8E", 256, y, x, *terms, 1e-5, hidden)
    kernel = f"vllm32rms_norm_static_fp8_quant_kernel{HALF}"
    yield rows("rms-norm-fp8", kernel, wide, codes, x, hidden, weight, scale, *tail)
    kernel = f"rms_norm_dynamic_per_token_quant_kernel{HALF}aLb0E"
    yield rows("rms-norm-int8", kernel, wide, codes, scales, x, weight, NULL, 1e-5, hidden, NULL)

    for name, element, kernel, rest in [
        ("silu", "f16", f"act_and_mul_kernel{HALF}.*silu_kernel.*Lb1E", []),
        ("gelu", "bf16", f"act_and_mul_kernel{BFLOAT}.*11gelu_kernel", []),
        ("gelu-tanh", "f32", "act_and_mul_kernelIf.*gelu_tanh_kernel", []),
        ("swiglu", "bf16", f"swigluoai_and_mul_kernel{BFLOAT}", [1.702, 7.0]),
    ]:
        gated = buffer("in", element, [tokens, 2, hidden], normal(2))
        yield rows(name, kernel, wide, output("out", element, shape), gated, hidden, *rest)
    yield rows("gelu-new", f"activation_kernel{HALF}.*gelu_new_kernel", wide, y, x, hidden)

    yield rows("int8", f"dynamic_scaled_int8_quant_kernel{HALF}", 256, x, codes, scales, hidden)
    zeros = output("zeros", "i32", tokens)
    kernel = f"dynamic_scaled_int8_azp_quant_kernel{HALF}"
    yield rows("int8-zero-point", kernel, 256, x, codes, scales, zeros, hidden)
    kernel = f"dynamic_per_token_scaled_fp8_quant_kernel_strided{HALF}"
    yield rows("fp8", kernel, 256, codes, scales, x, NULL, hidden, stride, stride)
    largest = output("scale", "f32", 1, constant(0))
    kernel = f"segmented_max_reduction_strided{HALF}"
    yield rows("fp8-scale", kernel, 256, largest, x, hidden, stride, {"i64": tokens})


def attention_kernels(small):
    """What surrounds attention: rotary embedding, and the paged cache of keys and values."""
    tokens, heads, shared_heads = (16, 4, 2) if small else (2048, 32, 8)
    size, page, block = 128, 16, 128 if small else 512
    row, shared_row = heads * size, shared_heads * size
    for name, element, flags in ("neox", "f16", f"{HALF}Lb1E"), ("gptj", "bf16", f"{BFLOAT}Lb0E"):
        parameters = [
            buffer("positions", "i64", tokens, uniform(0, tokens)),
            output("query", element, [tokens, heads, size], normal()),
            output("key", element, [tokens, shared_heads, size], normal()),
            buffer("angles", element, [tokens, size], uniform(-0.7, 0.7)),
            *[size, *longs(row, shared_row, size), heads, shared_heads, size],
        ]
        yield vllm(f"rotary-{name}", f"23rotary_embedding_kernel{flags}", tokens, block, parameters)

    new = [buffer(name, "f16", [tokens, shared_row], normal()) for name in ("key", "value")]
    caches = [output(name, "f16", [tokens, shared_row]) for name in ("keys", "values")]
    stored = [*new, *caches, buffer("slots", "i64", tokens, PERMUTATION)]
    scales = [buffer(name, "f32", 1, constant(1)) for name in ("key_scale", "value_scale")]
    layout = [shared_row, shared_row, shared_heads, size, page, 8]
    yield vllm("cache", "reshape_and_cache_kernelItt", tokens, block, stored + layout + scales)
    strides = longs(page * shared_row, shared_row, size, shared_row, shared_row)
    layout = [*strides, shared_heads, size, page]
    kernel = "reshape_and_cache_flash_kernelItt"
    yield vllm("cache-flash", kernel, tokens, block, stored + layout + scales)

    parts = min(tokens, 1024)
    merged = [output("out", "f16", [parts, row]), output("lse", "f32", [heads, parts])]
    for part in "prefix", "suffix":
        merged.append(buffer(part, "f16", [parts, row], normal()))
        merged.append(buffer(f"{part}_lse", "f32", [heads, parts], normal(2)))
    kernel = "merge_attn_states_kernelIt"
    yield vllm("merge-states", kernel, parts * row // 1024, 128, [*merged, parts, heads, size])

    sequences, pages = (2, 5) if small else (16, 32)
    cache = [sequences * pages, page * shared_row]
    parameters = [
        output("out", "f16", [sequences, row]),
        buffer("query", "f16", [sequences, row], normal()),
        *[buffer(name, "f16", cache, normal()) for name in ("keys", "values")],
        *[shared_heads, size**-0.5, buffer("pages", "i32", [sequences, pages], PERMUTATION)],
        buffer("lengths", "i32", sequences, uniform(pages * page / 2, pages * page)),
        *[pages, NULL, row, cache[1], page * size, *scales, 0, 0, 0, 0, 0],
    ]
    kernel = "paged_attention_v1_kernelIttLi128ELi16ELi128E.*TypeE0ELb0E"
    shared = max(pages * page * 4, 1024)
    yield vllm("paged-attention", kernel, [heads, sequences], 128, parameters, shared=shared)

    sequences, words = (2, 1000) if small else (32, 128256)
    parameters = [
        output("logits", "f32", [sequences, words], normal(3)),
        *[buffer(name, "u8", [sequences, words], uniform(0, 1.1)) for name in ("prompt", "seen")],
        *[buffer("penalties", "f32", sequences, uniform(1, 1.2)), sequences, words, words // 4],
    ]
    kernel = "apply_repetition_penalties_kernelIf"
    yield vllm("penalties", kernel, [sequences, 4], 128 if small else 1024, parameters)


def quantized_weights(k, n, packed_shape):
    """Weights of four bits, and the zero points and scales of their groups of 128."""
    zeros = buffer("zeros", "u32", [k // 128, n // 8], BITS)
    scales = buffer("scales", "f16", [k // 128, n], uniform(0.002, 0.02))
    return buffer("weights", "u32", packed_shape, BITS), zeros, scales


def products(small):
    k, n = (256, 512) if small else (4096, 4096)

    def activations(m, depth=k):
        return buffer("a", "f16", [m, depth], normal())

    weights, zeros, scales = quantized_weights(k, n, [k, n // 8])
    m, splits = (5, 2) if small else (64, 8)
    parts = output("c", "f16", [splits, m, n])
    parameters = [128, splits, activations(m), weights, scales, zeros, m, k, n, parts]
    blocks = -(-m // 16) * (n // 128) * splits
    yield vllm("awq-gemm", "gemm_forward_4bit_cuda_m16nXk32ILi128E", blocks, [32, 2], parameters)
    plain = output("out", "f16", [k, n])
    parameters = [weights, scales, zeros, plain, 128]
    yield vllm("awq-unpack", "awq18dequantize_weights", [n // 64, k // 8], [8, 8], parameters)

    weights, zeros, scales = quantized_weights(k, n, [k // 8, n])
    parameters = [weights, buffer("order", "i32", k, PERMUTATION), zeros, scales, k, n, k // 128]
    kernel = "reconstruct_exllama_4bit_kernel"
    yield vllm("gptq-unpack", kernel, [n // 512, k // 128], 128, [*parameters, plain])

    # Beyond a depth of 128, one block of this kernel clears the result while others add to it.
    m = 8 if small else 1024
    weights, zeros, scales = quantized_weights(128, n, [16, n])
    parameters = [activations(m, 128), weights, zeros, scales, output("c", "f16", [m, n])]
    kernel = "gemm_half_q_half_gptq_4bit_kernelILb1ELi8E"
    yield vllm("gptq-gemm", kernel, [n // 512, m // 8], 128, [*parameters, m, n, 128, 1, NULL])


def marlin(small):
    """Its blocks wait for each other, so all must be resident. On the CPU there is one.

    A group of scales is as deep as a tile. Where it spans two tiles, the kernel refills the scales
    while other warps may still read them, and no build of it has a single right result.
    """
    blocks, k, n = (1, 768, 512) if small else (108, 4096, 4096)
    for name, m, rows, columns, depth in [
        ("decode", 16, 1, 8, 8),
        ("prefill", 64 if small else 512, 4, 16, 4),
    ]:
        groups = k // (16 * depth)
        parameters = [
            buffer("a", "f16", [m, k], normal()),
            buffer("weights", "u32", [k // 8, n], BITS),
            output("c", "f16", [m, n]),
            buffer("partial", "f32", [blocks, 64, 256], role="scratch"),
            *[NULL, buffer("scales", "f16", [groups, n], uniform(0.002, 0.02)), NULL, NULL, NULL],
            *[groups, m, n, k, k, buffer("locks", "i32", 1024, constant(0), role="scratch")],
            *[*scalars("u8", 0, 0, 1), 163 * 1024],
        ]
        tiling = f"Li256ELi{rows}ELi{columns}ELi{depth}ELb0ELi4ELi{depth}ELb0E"
        kernel = f"6MarlinI6__halfLl1125899907892224E.*{tiling}"
        yield vllm(f"marlin-{name}", kernel, blocks, 256, parameters, shared=163 * 1024)


def gguf(small):
    """GGUF's blocks mix f16 scales with packed integers, so small f16 values make valid ones."""
    count = 8 if small else 1 << 15
    for name, halves in ("q4_K", 72), ("iq2_xxs", 33):
        blocks = buffer("blocks", "f16", [count, halves], normal(0.01))
        parameters = [blocks, output("out", "f16", [count, 256])]
        yield vllm(f"gguf-unpack-{name}", f"dequantize_block_{name}{HALF}", count, 32, parameters)
    m, k, n = (4, 256, 64) if small else (32, 4096, 4096)
    weights = buffer("weights", "f16", [n, k // 32, 9], normal(0.01))
    activations = buffer("a", "f16", [m, k // 32, 18], normal(0.01))
    parameters = [weights, activations, output("c", "f16", [m, n]), k, n, m, k, n]
    yield vllm("gguf-gemm", f"mul_mat_q4_0{HALF}Lb0E", [n // 32, m // 4], [32, 4], parameters)


def launches(small):
    groups = row_kernels, attention_kernels, products, marlin, gguf
    return [launch for group in groups for launch in group(small)]
