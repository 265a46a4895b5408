"""Compiles a Triton kernel of the set, specialized as Triton's launcher would."""

import triton.language as tl
import triton_dense
import triton_drawn
import triton_layers
import triton_quantized
from product_launch import Launch, Shape
from triton_compile import compile_to

KERNELS = vars(triton_dense) | vars(triton_layers) | vars(triton_quantized) | vars(triton_drawn)
POINTEES = {"f16": "fp16", "f32": "fp32"}


def specialize(kernel, settings):
    """The signature, the constants and the aligned arguments, from those of a sample launch."""
    launch = Launch(settings, Shape(500, 500, 500, batch=2))
    known = settings | {
        "SUM": tl.int32 if settings["type"] == "int8" else tl.dtype(settings["sums"])
    }
    signature, constants, aligned = {}, {}, []
    for index, name in enumerate(kernel.arg_names):
        number = launch.numbers.get(name)
        if name in launch.tensors:
            element = launch.tensors[name].type
            signature[name], divisible = "*" + POINTEES.get(element, element), True
        elif number in (None, 1):
            signature[name], divisible = "constexpr", False
            constants[name] = known.get(name, number)
        else:
            signature[name] = "fp32" if isinstance(number, float) else "i32"
            sizes = list(settings["hints"].upper())
            divisible = settings["aligned"] if name.startswith("stride") else name in sizes
        if divisible:
            aligned.append(index)
    return signature, constants, aligned


def compile_kernel(settings, cubin):
    kernel = KERNELS[settings["kernel"]]
    signature, constants, aligned = specialize(kernel, settings)
    shared = compile_to(cubin, kernel, signature, constants, aligned, settings)
    kinds = {"i32": "i32", "fp32": "f32"}
    arguments = [
        (name, kinds.get(kind, "pointer"))
        for name, kind in signature.items()
        if kind != "constexpr"
    ]
    # Triton adds two pointers to scratch memory.
    arguments += [("scratch", "pointer"), ("profile", "pointer")]
    return {"symbol": kernel.__name__, "shared": shared, "arguments": arguments}
