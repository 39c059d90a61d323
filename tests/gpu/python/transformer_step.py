"""One training step of a small transformer, in three precisions."""

import torch
import torch.nn.attention

layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True, dropout=0).cuda()
head = torch.nn.Linear(256, 1000, bias=False).cuda()
for dtype in torch.float32, torch.bfloat16, torch.float16:
    math_backend = torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH)
    with math_backend, torch.autocast("cuda", dtype, enabled=dtype != torch.float32):
        loss = head(layer(torch.randn(4, 96, 256, device="cuda"))).float().square().mean()
    loss.backward()
heads = torch.randn(96, 4, 64, device="cuda").transpose(0, 1)  # side by side in memory
torch.bmm(heads, heads.mT)
torch.cuda.synchronize()
