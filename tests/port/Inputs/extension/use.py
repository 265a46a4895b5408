from importlib.util import find_spec

import torch

torch.ops.load_library(find_spec("norm").origin)
rows = torch.randn(100, 777, dtype=torch.half, device="cuda")
expected = torch.nn.functional.rms_norm(rows.double(), rows.shape[1:]).half()
torch.testing.assert_close(torch.ops.norm.normalize(rows), expected)
print("right")
