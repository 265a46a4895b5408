"""Prints three kernels that share a variable. Each is long enough for a job of its own."""

print(".version 8.0\n.target sm_80\n.address_size 64\n.visible .global .f32 shared_total;")
for number in range(3):
    print(f".visible .entry long{number}() {{ .reg .f32 x; ld.global.f32 x, [shared_total];")
    print("fma.rn.f32 x, x, x, x;\n" * 2100)
    print("st.global.f32 [shared_total], x; }")
