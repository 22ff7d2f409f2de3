"""Prints tests/fixtures/pytorch-optimizers.json: what PyTorch's optimizers make of fixed gradients."""

import json

import torch

RATE = 0.05
OPTIMIZERS = {
    "sgd": lambda values: torch.optim.SGD(values, lr=RATE),
    "momentum": lambda values: torch.optim.SGD(values, lr=RATE, momentum=0.9),
    "adagrad": lambda values: torch.optim.Adagrad(values, lr=RATE),
    "adam": lambda values: torch.optim.Adam(values, lr=RATE),
}


def train(make, first, gradients):
    values = first.clone().requires_grad_()
    optimizer = make([values])
    for gradient in gradients:
        values.grad = gradient.clone()
        optimizer.step()
        yield values.tolist()


def main():
    torch.manual_seed(1)
    first = torch.randn(5)
    # The tiny and the zero gradients show where each rule puts its epsilon.
    gradients = torch.randn(6, 5) * torch.tensor([1, 100, 1e-8, 1e-10, 0])
    result = {"torch": torch.__version__, "rate": RATE, "first": first.tolist()}
    result["gradients"] = gradients.tolist()
    result |= {name: list(train(make, first, gradients)) for name, make in OPTIMIZERS.items()}
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in result.items())
    print("{\n" + ",\n".join(lines) + "\n}")


if __name__ == "__main__":
    main()
