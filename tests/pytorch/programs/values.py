"""Tests that compare work on `cuda:1` with the same work on the CPU. They pass on a real GPU too."""

import copy
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right
from torch.nn.utils.rnn import pack_padded_sequence
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

GPU = torch.device("cuda:1")
torch.backends.cudnn.allow_tf32 = False


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_same(on_gpu, on_cpu, tolerance=1e-4):
    assert on_gpu.device == GPU
    torch.testing.assert_close(on_gpu.cpu(), on_cpu, rtol=tolerance, atol=tolerance, check_dtype=False)


def first(result):
    return result[0] if isinstance(result, tuple) else result


def train(model, batch, make_optimizer):
    optimizer = make_optimizer(model.parameters())
    for _ in range(3):
        optimizer.zero_grad()
        loss = (first(model(batch)) - 1).square().mean()
        loss.backward()
        optimizer.step()
    return loss.detach()


def assert_trains_alike(model, batch, make_optimizer=lambda parameters: torch.optim.SGD(parameters, 0.1)):
    on_gpu = copy.deepcopy(model).to(GPU)
    assert_same(train(on_gpu, batch.to(GPU), make_optimizer), train(model, batch, make_optimizer))
    for ours, right in zip(on_gpu.state_dict().values(), model.state_dict().values(), strict=True):
        assert_same(ours, right)


MODELS = {
    "convolution": (lambda: nn.Sequential(nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4), nn.MaxPool2d(2)), (2, 4, 8, 8)),
    "depthwise": (lambda: nn.Sequential(nn.Conv2d(4, 4, 3, groups=4), nn.ConvTranspose2d(4, 2, 3)), (2, 4, 8, 8)),
    "norms": (lambda: nn.Sequential(nn.GroupNorm(2, 4), nn.RMSNorm(8), nn.InstanceNorm1d(4), nn.SiLU()), (2, 4, 8)),
    "LSTM": (lambda: nn.LSTM(4, 6, 2, bidirectional=True), (5, 2, 4)),
    "GRU": (lambda: nn.GRU(4, 6, batch_first=True), (2, 5, 4)),
    "RNN": (lambda: nn.RNN(4, 6), (5, 2, 4)),
    "LSTM cell": (lambda: nn.LSTMCell(4, 6), (2, 4)),
    "transformer": (lambda: nn.TransformerEncoderLayer(16, 2, 32, dropout=0), (5, 2, 16)),
}


@pytest.mark.parametrize("name", MODELS)
def test_training(name):
    make, shape = MODELS[name]
    assert_trains_alike(make(), torch.randn(shape))


@pytest.mark.parametrize("options", [{"foreach": False}, {"foreach": True}, {"fused": True}], ids=str)
def test_each_form_of_an_optimizer(options):
    assert_trains_alike(nn.Linear(4, 3), torch.randn(5, 4), lambda each: torch.optim.AdamW(each, 0.1, **options))


def test_sparse_gradients():
    assert_trains_alike(nn.Embedding(9, 4, sparse=True), torch.tensor([1, 5, 1]), torch.optim.SparseAdam)


def test_packed_sequences():
    layer, batch = nn.LSTM(4, 6), torch.randn(5, 2, 4)
    right = layer(pack_padded_sequence(batch, [5, 3]))[0].data
    assert_same(layer.to(GPU)(pack_padded_sequence(batch.to(GPU), [5, 3]))[0].data, right)


@torch.inference_mode()
def test_a_transformer_that_skips_padding():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), 2).eval()
    batch, padding = torch.randn(2, 5, 16), torch.arange(5) >= torch.tensor([[5], [3]])
    right = model(batch, src_key_padding_mask=padding)
    assert_same(model.to(GPU)(batch.to(GPU), src_key_padding_mask=padding.to(GPU)), right, 1e-3)


ATTENTION = {
    "flash": (SDPBackend.FLASH_ATTENTION, torch.float16, {"is_causal": True}),
    "flash with shared heads": (SDPBackend.FLASH_ATTENTION, torch.float16, {"enable_gqa": True}),
    "cuDNN": (SDPBackend.CUDNN_ATTENTION, torch.float16, {"scale": 0.1}),
    "efficient with a bias": (SDPBackend.EFFICIENT_ATTENTION, torch.float32, {}),
}


@pytest.mark.parametrize("name", ATTENTION)
def test_attention(name):
    backend, dtype, options = ATTENTION[name]
    heads = 2 if "enable_gqa" in options else 4
    on_cpu = [torch.randn(2, 4, 8, 16), torch.randn(2, heads, 8, 16), torch.randn(2, heads, 8, 16)]
    on_cpu += [] if options else [torch.randn(2, 1, 8, 8)]
    on_gpu = [each.to(GPU, dtype).requires_grad_() for each in on_cpu]
    right = F.scaled_dot_product_attention(*(each.requires_grad_() for each in on_cpu), **options)
    with sdpa_kernel(backend):
        ours = F.scaled_dot_product_attention(*on_gpu, **options)
    ours.square().sum().backward()
    right.square().sum().backward()
    for got, wanted in [(ours, right), *((a.grad, b.grad) for a, b in zip(on_gpu, on_cpu, strict=True))]:
        assert_same(got, wanted, 2e-2 if dtype == torch.float16 else 1e-3)


def test_a_causal_mask_that_ends_in_the_last_corner():
    query, key = torch.randn(1, 2, 4, 16), torch.randn(1, 2, 8, 16)
    right = F.scaled_dot_product_attention(query, key, key, torch.ones(4, 8, dtype=torch.bool).tril(4))
    query, key = query.to(GPU).half(), key.to(GPU).half()
    assert_same(F.scaled_dot_product_attention(query, key, key, causal_lower_right(4, 8)), right, 2e-2)


def test_attention_drops_the_same_weights_on_the_way_back():
    """With an identity for its values, the output is the weights."""
    query = torch.randn(1, 1, 16, 16, device=GPU)
    value = torch.eye(16, device=GPU).reshape(query.shape).requires_grad_()
    weights = F.scaled_dot_product_attention(query, query, value, dropout_p=0.5)
    weights.sum().backward()
    assert 0.3 < (weights == 0).float().mean() < 0.7
    assert_same(value.grad[..., 0], weights.sum(2).cpu(), 1e-3)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast_with_a_scaler(dtype):
    model = nn.Sequential(nn.Conv1d(2, 4, 3), nn.BatchNorm1d(4), nn.Flatten(), nn.Linear(24, 3))
    batch, labels = torch.randn(4, 2, 8), torch.tensor([0, 1, 2, 1])
    on_gpu = copy.deepcopy(model).to(GPU)
    F.cross_entropy(model(batch), labels).backward()
    scaler = torch.amp.GradScaler(init_scale=64)
    with torch.autocast("cuda", dtype):
        scores = on_gpu(batch.to(GPU))
        loss = F.cross_entropy(scores, labels.to(GPU))
    scaler.scale(loss).backward()
    scaler.step(torch.optim.SGD(on_gpu.parameters()))
    scaler.update()
    assert scores.dtype == dtype
    assert_same(on_gpu[3].weight.grad, model[3].weight.grad, 2e-2)


def test_views_and_changes_in_place():
    def change(table):
        table.t()[1].mul_(2)
        table[::2, 1:] += table.diagonal()[:3].clone()
        table[table % 3 == 0] = -1
        torch.neg(table[2], out=table[3])
        table.view(torch.int32)[0, 0] = 0
        return table

    assert_same(change(torch.arange(16.0, device=GPU).reshape(4, 4)), change(torch.arange(16.0).reshape(4, 4)))


def test_an_operator_that_the_cpu_lacks_in_16_bits():
    signal = torch.randn(2, 16)
    spectrum = torch.fft.rfft(signal.to(GPU).half())
    assert spectrum.dtype == torch.complex32
    assert_same(torch.view_as_real(spectrum), torch.view_as_real(torch.fft.rfft(signal)), 2e-2)


def test_random_numbers_follow_the_gpus_generator():
    def draw():
        return torch.cat([torch.randn(500, device=GPU), F.dropout(torch.ones(500, device=GPU))])

    state = torch.cuda.get_rng_state(GPU)
    one, two = draw(), draw()
    torch.cuda.set_rng_state(state, GPU)
    assert torch.equal(draw(), one)
    assert not torch.equal(one[:500], two[:500])
    assert not torch.equal(one[500:], two[500:])
    assert 0.8 < one[:500].std() < 1.2
    own = [torch.rand(9, device=GPU, generator=torch.Generator(GPU).manual_seed(seed)) for seed in (1, 1, 2)]
    assert [torch.equal(own[0], each) for each in own[1:]] == [True, False]


def test_a_checkpoint_repeats_its_dropout():
    row = torch.ones(100, device=GPU, requires_grad=True)
    dropped = checkpoint(F.dropout, row, use_reentrant=True)
    dropped.sum().backward()
    assert torch.equal(row.grad, dropped)


def test_the_gpu_as_the_default_for_new_tensors():
    torch.set_default_tensor_type(torch.cuda.FloatTensor)
    try:
        query = torch.full((1, 1, 8, 8), 3.0) % 2
        attended = F.scaled_dot_product_attention(query, query, query, query * 0 + torch.ones(0).sum())
    finally:
        torch.set_default_tensor_type(torch.FloatTensor)
    assert_same(attended.to(GPU), torch.ones(1, 1, 8, 8))


def test_an_operator_that_resizes_its_arguments():
    def observe(device):
        low, high, scale = (torch.ones(size, device=device) for size in (0, 0, 1))
        on, zero_point = (
            torch.ones(1, dtype=torch.int64, device=device),
            torch.zeros(1, dtype=torch.int32, device=device),
        )
        rows = torch.arange(12.0, device=device).reshape(3, 4)
        torch.fused_moving_avg_obs_fake_quant(rows, on, on, low, high, scale, zero_point, 0.1, 0, 255, 0, True)
        return scale

    assert_same(observe(GPU), observe("cpu"))


def test_function_transforms():
    hessians = torch.func.vmap(torch.func.hessian(lambda row: row.sin().prod()))
    rows = torch.randn(3, 4)
    assert_same(hessians(rows.to(GPU)), hessians(rows))


@pytest.mark.parametrize("compiler", ["TorchScript", "Dynamo"])
def test_a_compiler_that_need_not_write_kernels(compiler):
    def work(row):
        return (row * 2 + 1).tanh() * row

    if compiler == "TorchScript" and not hasattr(torch.jit, "script"):
        pytest.skip("this release has no TorchScript")
    compiled = torch.jit.script(work) if compiler == "TorchScript" else torch.compile(work, backend="eager")
    row = torch.randn(8)
    for _ in range(4):
        assert_same(compiled(row.to(GPU)), work(row))


def test_a_convolution_as_a_traced_model_calls_it():
    image, weight = torch.randn(1, 2, 4, 4), torch.randn(3, 2, 3, 3)
    options = (None, [1, 1], [0, 0], [1, 1], False, [0, 0], 1, False, False, True, False)
    assert_same(torch._convolution(image.to(GPU), weight.to(GPU), *options), F.conv2d(image, weight))


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this release has no TorchScript")
def test_a_traced_convolution_follows_its_input():
    layer, image = torch.nn.Conv2d(2, 3, 3), torch.randn(1, 2, 4, 4)
    expected = layer(image)
    traced = torch.jit.trace(layer.to(GPU), torch.zeros_like(image, device=GPU))
    assert_same(traced(image.to(GPU)), expected)


def test_a_gpus_generator_does_not_serve_the_cpu():
    with pytest.raises(RuntimeError, match="Expected a 'cpu' device type for generator"):
        torch.randperm(4, generator=torch.Generator(GPU))


def test_threads():
    squares = [torch.randn(16, 16) for _ in range(16)]
    with ThreadPoolExecutor(4) as pool:
        products = pool.map(lambda square: square.to(GPU).matrix_power(3), squares)
    for product, square in zip(products, squares, strict=True):
        assert_same(product, square.matrix_power(3), 1e-3)


def test_a_model_across_two_gpus():
    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 2))
    split = copy.deepcopy(model)
    batch = torch.randn(3, 4)
    model(batch).sum().backward()
    split[1].to(0)(split[0].to(GPU)(batch.to(GPU)).to(0)).sum().backward()
    assert_same(split[0].weight.grad, model[0].weight.grad)


def test_data_parallel():
    model, batch = nn.Linear(4, 2), torch.randn(6, 4)
    parallel = nn.DataParallel(copy.deepcopy(model).to(GPU), [1, 0])
    model(batch).square().sum().backward()
    parallel(batch.to(GPU)).square().sum().backward()
    assert_same(parallel.module.weight.grad, model.weight.grad)


def test_forked_workers_and_pinned_batches():
    rows = torch.randn(8, 3, device=GPU).cpu()
    batches = DataLoader(rows, 2, num_workers=1, pin_memory=True, multiprocessing_context="fork")
    assert_same(torch.cat([batch.to(GPU, non_blocking=True) for batch in batches]), rows)


def test_a_spawned_worker_computes_on_shared_memory():
    """The worker is given the rows, and gives back the batch that it stacks, both without a copy."""
    rows = torch.randn(4, 3, device=GPU)
    for batch in DataLoader(rows, 4, num_workers=1, multiprocessing_context="spawn"):
        assert_same(batch, rows.cpu())
