from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="norm",
    version="1",
    ext_modules=[CUDAExtension("norm", ["norm.cu"])],
    cmdclass={"build_ext": BuildExtension},
)
