"""LeNet-5 in PyTorch, JAX and ONNX Runtime. Each is offered in several forms, of which the fastest counts."""

from collections.abc import Callable, Iterator
from functools import partial

import joblib
import numpy as np

from benchmarks.peers import RATE, adam_start, adam_step

SMOOTHING = 0.05
# A name, and a call that says how many images it took.
Form = tuple[str, Callable[[], int]]


def _torch_network():
    from torch import nn

    # Pooling before the ReLU is the same function, and less work.
    first = nn.Conv2d(1, 6, 5, padding=2), nn.MaxPool2d(2), nn.ReLU(inplace=True)
    second = nn.Conv2d(6, 16, 5), nn.MaxPool2d(2), nn.ReLU(inplace=True)
    dense = nn.Linear(400, 120), nn.ReLU(inplace=True), nn.Linear(120, 84), nn.ReLU(inplace=True)
    return nn.Sequential(*first, *second, nn.Flatten(), *dense, nn.Linear(84, 10))


def torch_epochs(images: np.ndarray, labels: np.ndarray, batch: int) -> Iterator[Form]:
    import torch

    X, y = torch.from_numpy(images[:, None] / np.float32(255)), torch.from_numpy(labels.astype(np.int64))

    def epoch(network, optimiser, layout):
        torch.set_flush_denormal(True)
        for rows in torch.randperm(len(y)).split(batch):
            optimiser.zero_grad()
            scores = network(X[rows].to(memory_format=layout))
            torch.nn.functional.cross_entropy(scores, y[rows], label_smoothing=SMOOTHING).backward()
            optimiser.step()
        torch.set_flush_denormal(False)
        return len(y)

    for name, layout in (("channels first", torch.contiguous_format), ("channels last", torch.channels_last)):
        network = _torch_network().to(memory_format=layout)
        optimiser = torch.optim.AdamW(network.parameters(), RATE, fused=True)
        yield name, partial(epoch, network, optimiser, layout)
    yield "compiled", partial(epoch, torch.compile(network, dynamic=False), optimiser, layout)


def _jax_scores(layers, maps, by_reshape):
    import jax

    for (filters, biases), margin in zip(layers[:2], (2, 0), strict=True):
        numbers = "NHWC", "HWIO", "NHWC"
        maps = jax.lax.conv_general_dilated(
            maps, filters, (1, 1), [(margin, margin)] * 2, None, None, numbers
        )
        if by_reshape:
            count, height, width, channels = maps.shape
            maps = maps.reshape(count, height // 2, 2, width // 2, 2, channels).max(axis=(2, 4))
        else:
            maps = jax.lax.reduce_window(maps, -np.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        maps = jax.nn.relu(maps + biases)
    values = maps.reshape(len(maps), -1)
    for weights, biases in layers[2:-1]:
        values = jax.nn.relu(values @ weights + biases)
    return values @ layers[-1][0] + layers[-1][1]


def jax_epochs(images: np.ndarray, labels: np.ndarray, batch: int) -> Iterator[Form]:
    import jax

    random = np.random.default_rng(0)
    X, y = jax.device_put((images[..., None] / np.float32(255), np.eye(10, dtype="f4")[labels]))
    shapes = (5, 5, 1, 6), (5, 5, 6, 16), (400, 120), (120, 84), (84, 10)
    layers = [
        ((random.normal(size=shape) / np.prod(shape[:-1]) ** 0.5).astype("f4"), np.zeros(shape[-1], "f4"))
        for shape in shapes
    ]

    def step(by_reshape, X, y, state, rows):
        def loss(layers):
            wanted = y[rows] * (1 - SMOOTHING) + SMOOTHING / 10
            return -(jax.nn.log_softmax(_jax_scores(layers, X[rows], by_reshape)) * wanted).sum() / batch

        return adam_step(state, jax.grad(loss)(state[0]))

    def epoch(run):
        state = adam_start(layers)
        for rows in random.permutation(len(labels)).astype("i4").reshape(-1, batch):
            state = run(X, y, state, rows)
        jax.block_until_ready(state)
        return len(labels)

    def scanned(step, X, y, state, batches):
        return jax.lax.scan(lambda state, rows: (step(X, y, state, rows), None), state, batches)[0]

    def whole_epoch(run):
        batches = random.permutation(len(labels)).astype("i4").reshape(-1, batch)
        jax.block_until_ready(run(X, y, adam_start(layers), batches))
        return len(labels)

    for pooling, by_reshape in (("window", False), ("reshape", True)):
        yield f"jit, {pooling}", partial(epoch, jax.jit(partial(step, by_reshape), donate_argnums=2))
        yield f"scan, {pooling}", partial(whole_epoch, jax.jit(partial(scanned, partial(step, by_reshape))))


def onnx_predictions(model, images: np.ndarray) -> Iterator[Form]:
    """Of a fitted lenet5's own weights, on images that are floats already."""
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    network, scaling = model.model_.network, model.model_.encoder.scaling
    matrices = network.architecture.matrices(network.weights)
    nodes, constants = [], []

    def add(operation, *arrays, **attributes):
        names = [f"constant{len(constants) + at}" for at in range(len(arrays))]
        constants.extend(map(numpy_helper.from_array, map(np.ascontiguousarray, arrays), names))
        inputs, output = [f"value{len(nodes)}", *names], f"value{len(nodes) + 1}"
        nodes.append(helper.make_node(operation, inputs, [output], **attributes))

    for matrix, margin in zip(matrices[:2], (2, 0), strict=True):
        filters = matrix[:-1].reshape(5, 5, -1, matrix.shape[1]).transpose(3, 2, 0, 1)
        add("Conv", filters, matrix[-1], pads=[margin] * 4)
        add("Relu")  # here it is fused into the convolution
        add("MaxPool", kernel_shape=[2, 2], strides=[2, 2])
    add("Flatten")
    add("Gemm", matrices[2][:-1].reshape(25, 16, -1).transpose(1, 0, 2).reshape(400, -1), matrices[2][-1])
    for matrix in matrices[3:]:
        add("Relu")
        add("Gemm", matrix[:-1], matrix[-1])
    add("Softmax")
    first = helper.make_tensor_value_info("value0", TensorProto.FLOAT, ["n", 1, 28, 28])
    last = helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, ["n", 10])
    graph = helper.make_graph(nodes, "lenet5", [first], [last], constants)
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = joblib.cpu_count()
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    X = ((images[:, None] - scaling.centre) * scaling.factor).astype("f4")

    def predict(size):
        return np.vstack(
            [session.run(None, {"value0": X[at : at + size]})[0] for at in range(0, len(X), size)]
        )

    np.testing.assert_allclose(predict(len(X)), model.predict_proba(images), atol=1e-4)
    for size in sorted({min(size, len(X)) for size in (16, 64, 256, 1024, len(X))}):
        yield f"{size} at a time", lambda size=size: len(predict(size))
