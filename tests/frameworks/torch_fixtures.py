"""Tiny checkpoint folders written by numpy, PyTorch and the libraries built on it.

usage: torch_fixtures.py FOLDER [NAME...]

Writes FOLDER/NAME, and FOLDER/NAME.json with what the framework's own loader finds there.
"""

import json
import logging
import multiprocessing
import os
import pickle
import random
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_PROGRESS_BARS="1", GLOO_SOCKET_IFNAME="lo")

import numpy as np
import torch
import torch.distributed as dist
from fixture import STEPS, Fixture, main

warnings.simplefilter("ignore")
logging.disable(logging.WARNING)
torch.set_num_threads(1)


def network():
    return torch.nn.Sequential(torch.nn.Linear(4, 6), torch.nn.Tanh(), torch.nn.Linear(6, 2))


def training():
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(0)
    model = network()
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    return model, optimizer, torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.9)


def train(model, optimizer, scheduler):
    """Yields at each step that is to be saved."""
    for step in range(1, STEPS[-1] + 1):
        optimizer.zero_grad()
        model(torch.randn(3, 4) + random.random() + np.random.rand()).square().mean().backward()
        optimizer.step()
        scheduler.step()
        if step in STEPS:
            yield step


def training_states():
    model, optimizer, scheduler = training()
    for step in train(model, optimizer, scheduler):
        yield {
            "step": step,
            "model": model.state_dict(),
            "optimizer": optimizer.state_dict(),
            "scheduler": scheduler.state_dict(),
            "rng": {
                "torch": torch.get_rng_state(),
                "numpy": np.random.get_state(),
                "python": random.getstate(),
            },
        }


def plain_values(step):
    return {
        "step": step,
        "loss": 1 / step,
        "best": step == STEPS[-1],
        "nothing": None,
        "note": f'caf\u00e9 "{step}"',
        "negative": -step,
        "nested": [[1, step], [3.5, ["deep", {"key": step}]], []],
        "pcg64": np.random.default_rng(step).bit_generator.state,
    }


def arrays(step):
    grid = np.arange(12).reshape(3, 4) + step
    return {
        "weights": grid.astype("f4") / 8,
        "fortran": np.asfortranarray(grid, "f8"),
        "big_endian": grid.astype(">i4"),
        "half": grid.astype("f2"),
        "mask": grid % 3 == 0,
        "scalar": np.array(step / 4),
        "empty": np.zeros((0, 3), "f4"),
    }


def tensor_states():
    for step in STEPS:
        grid = torch.arange(24.0).reshape(4, 6) + step
        yield plain_values(step) | {
            "grid": grid,
            "transposed": grid.t(),
            "strided": grid[1:, ::2],
            "shared_row": grid[2],
            "expanded": grid[0].expand(3, 6),
            "bf16": grid.bfloat16(),
            "half": grid.half(),
            "mask": grid > 9,
            "scalar": torch.tensor(step),
            "empty": torch.zeros(0, 3),
            "parameter": torch.nn.Parameter(grid / 2),
            "sparse_coo": (torch.eye(3) * step).to_sparse(),
            "sparse_csr": (torch.eye(3) * step).to_sparse_csr(),
            "quantized": torch.quantize_per_tensor(grid, 0.5, 1, torch.qint8),
            "numpy": arrays(step),
        }


def write_torch(states, folder, **options):
    for state in states():
        torch.save(state, folder / f"step-{state['step']}.pt", **options)


def write_pickle(protocol, folder):
    for step in STEPS:
        generator = np.random.RandomState(step)
        state = plain_values(step) | arrays(step)
        state |= {"numpy_scalar": np.float32(step), "raw": bytes([0, 255, step])}
        state |= {"rng": generator.get_state(), "generator": np.random.default_rng(step)}
        (folder / f"step-{step}.pkl").write_bytes(pickle.dumps(state, protocol))


def write_json(folder):
    for step in STEPS:
        state = plain_values(step) | {"weights": arrays(step)["weights"].tolist()}
        (folder / f"step-{step}.json").write_text(json.dumps(state, indent=1))


def write_npy(folder):
    for step in STEPS:
        (folder / f"step-{step}").mkdir()
        for name, array in (arrays(step) | {"step": step}).items():
            np.save(folder / f"step-{step}/{name}.npy", array)


def write_npz(save, folder):
    for step in STEPS:
        save(folder / f"step-{step}.npz", step=step, **arrays(step))


def with_step(read, save):
    state = read(save)
    return state["step"], state


read_torch = partial(torch.load, weights_only=False)
load_torch = partial(with_step, read_torch)
load_pickle = partial(with_step, lambda save: pickle.loads(save.read_bytes()))
load_json = partial(with_step, lambda save: json.loads(save.read_text()))
load_npz = partial(with_step, lambda save: dict(np.load(save)))


def load_npy(save):
    state = {f"{name}.npy": np.load(save / f"{name}.npy") for name in [*arrays(1), "step"]}
    return state["step.npy"], state


def on_two_ranks(work, folder):
    """Forks, so that the ranks need not import PyTorch again."""

    def run(rank, scratch):
        sys.stderr = (scratch / f"{rank}.log").open("w")
        dist.init_process_group("gloo", f"file://{scratch}/store", rank=rank, world_size=2)
        work(folder)
        dist.barrier()
        dist.destroy_process_group()

    with tempfile.TemporaryDirectory() as scratch:
        fork = multiprocessing.get_context("fork").Process
        ranks = [fork(target=run, args=(rank, Path(scratch))) for rank in range(2)]
        for rank in ranks:
            rank.start()
        for rank in ranks:
            rank.join(120)
            rank.kill()
        if [rank.exitcode for rank in ranks] != [0, 0]:
            logs = [log.read_text() for log in sorted(Path(scratch).glob("*.log"))]
            raise RuntimeError("\n".join(["a rank failed", *logs]))


def dcp_state(step, model, optimizer, scheduler):
    from torch.distributed.checkpoint.state_dict import get_state_dict

    weights, slots = get_state_dict(model, optimizer)
    table = torch.arange(30.0).reshape(5, 6) + step
    tables = {"by_rows": table, "by_columns": table.bfloat16()}
    if dist.is_initialized():
        from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh

        mesh = init_device_mesh("cpu", (2,))
        for axis, name in enumerate(tables):
            tables[name] = distribute_tensor(tables[name], mesh, [Shard(axis)])
    return tables | {
        "step": step,
        "model": weights,
        "optimizer": {"state": slots["state"]["2.bias"], "lr": slots["param_groups"][0]["lr"]},
        "scheduler": {"last_epoch": scheduler.last_epoch},
    }


def write_dcp(folder, background=False, **options):
    import torch.distributed.checkpoint as dcp

    objects = training()
    for step in train(*objects):
        save = dcp.async_save if background else dcp.save
        done = save(dcp_state(step, *objects), checkpoint_id=folder / f"step-{step}", **options)
        if background:
            done.result()


def write_dcp_zstd(folder):
    """Needs the zstandard package, as loading it does."""
    import torch.distributed.checkpoint as dcp
    from torch.distributed.checkpoint._extension import ZStandard

    objects = training()
    for step in train(*objects):
        writer = dcp.FileSystemWriter(folder / f"step-{step}", _extensions=[ZStandard()])
        dcp.save(dcp_state(step, *objects), storage_writer=writer)


def load_dcp(save):
    import torch.distributed.checkpoint as dcp

    state = dcp_state(0, *training())
    try:
        dcp.load(state, checkpoint_id=save)
    except dcp.CheckpointException as error:  # It is no Exception.
        raise RuntimeError(str(error).strip().splitlines()[-1]) from error
    return state["step"], state


def load_dcp_by_rank(save):
    """With metadata for each rank, each rank must load its own."""
    import torch.distributed.checkpoint as dcp

    def work(results):
        state = dcp_state(0, *training())
        dcp.load(state, checkpoint_id=save)
        whole = {k: v.full_tensor() if k.startswith("by_") else v for k, v in state.items()}
        torch.save(whole, results / f"{dist.get_rank()}.pt")

    with tempfile.TemporaryDirectory() as scratch:
        on_two_ranks(work, Path(scratch))
        first, second = (read_torch(f"{scratch}/{rank}.pt") for rank in range(2))
    return first["step"], first | {"rank 1": second}


def lightning_fit(folder, steps, save_last=None, resume=None):
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net, self.optimizer, self.scheduler = training()

        def training_step(self, batch):
            return self.net(batch).square().mean()

        def configure_optimizers(self):
            return [self.optimizer], [self.scheduler]

    saver = lightning.pytorch.callbacks.ModelCheckpoint(
        folder, save_top_k=-1, save_last=save_last, every_n_train_steps=STEPS[0]
    )
    trainer = lightning.Trainer(
        max_steps=steps,
        callbacks=[saver],
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    batches = torch.utils.data.DataLoader(torch.arange(16.0).reshape(4, 4), batch_size=2)
    trainer.fit(Module(), batches, ckpt_path=resume)
    return trainer


def load_lightning(save):
    with tempfile.TemporaryDirectory() as scratch:
        return lightning_fit(scratch, 0, resume=save).global_step, read_torch(save)


def last_of_lightning(folder):
    """Without last.ckpt, the user names the newest file."""
    last = folder / "last.ckpt"
    return last if os.path.lexists(last) else max(folder.glob("*.ckpt"))


def lightning_fixture(save_last):
    write = partial(lightning_fit, steps=STEPS[-1], save_last=save_last)
    return Fixture(write, load_lightning, "*.ckpt", last_of_lightning)


def accelerated(folder):
    import accelerate

    project = accelerate.utils.ProjectConfiguration(str(folder), automatic_checkpoint_naming=True)
    accelerator = accelerate.Accelerator(cpu=True, project_config=project)
    return accelerator, accelerator.prepare(*training())


def write_accelerate(folder):
    accelerator, objects = accelerated(folder)
    for _ in train(*objects):
        accelerator.save_state()


def load_accelerate(save):
    accelerator, (model, optimizer, scheduler) = accelerated(save.parents[1])
    accelerator.load_state(str(save))
    return scheduler.state_dict()["last_epoch"], {
        "model.safetensors": model.state_dict(),
        "optimizer.bin": optimizer.state_dict(),
        "scheduler.bin": scheduler.state_dict(),
        "random_states_0.pkl": {
            "random_state": random.getstate(),
            "numpy_random_seed": np.random.get_state(),
            "torch_manual_seed": torch.get_rng_state(),
        },
    }


def fsdp_objects():
    """Trainer and save_state refuse FSDP on CPUs, so these call the functions that they use."""
    import accelerate
    from torch.distributed.fsdp import fully_shard
    from torch.distributed.tensor import init_device_mesh

    model, _, _ = training()
    if dist.is_initialized():
        fully_shard(model, mesh=init_device_mesh("cpu", (2,)))
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    plugin = accelerate.FullyShardedDataParallelPlugin(
        fsdp_version=2, state_dict_type="SHARDED_STATE_DICT", cpu_ram_efficient_loading=False
    )
    return plugin, accelerate.Accelerator(cpu=True), model, optimizer


def write_fsdp(folder):
    from accelerate.utils import save_fsdp_model, save_fsdp_optimizer

    plugin, accelerator, model, optimizer = fsdp_objects()
    for step in train(model, optimizer, torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.9)):
        save_fsdp_model(plugin, accelerator, model, f"{folder}/step-{step}")
        save_fsdp_optimizer(plugin, accelerator, optimizer, model, f"{folder}/step-{step}")


def load_fsdp(save):
    from accelerate.utils import load_fsdp_model, load_fsdp_optimizer
    from torch.distributed.checkpoint import CheckpointException
    from torch.distributed.checkpoint.state_dict import get_state_dict

    plugin, accelerator, model, optimizer = fsdp_objects()
    try:
        load_fsdp_model(plugin, accelerator, model, str(save))
        load_fsdp_optimizer(plugin, accelerator, optimizer, model, str(save))
    except CheckpointException as error:
        raise RuntimeError(str(error).strip().splitlines()[-1]) from error
    weights, slots = get_state_dict(model, optimizer)
    state = {"pytorch_model_fsdp_0": {"model": weights}, "optimizer_0": {"optimizer": slots}}
    return slots["state"]["0.bias"]["step"], state


def make_trainer(folder, lora=False, **options):
    import transformers

    transformers.set_seed(0)
    sizes = {"vocab_size": 8, "n_positions": 4, "n_embd": 4, "n_layer": 1, "n_head": 1}
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)
    model = transformers.GPT2LMHeadModel(config)
    if lora:
        import peft

        model = peft.get_peft_model(model, peft.LoraConfig(r=2, task_type="CAUSAL_LM"))
    samples = [{"input_ids": row, "labels": row} for row in torch.randint(8, (16, 4))]
    arguments = transformers.TrainingArguments(
        str(folder),
        max_steps=STEPS[-1],
        save_steps=STEPS[0],
        per_device_train_batch_size=2,
        use_cpu=True,
        report_to=[],
        disable_tqdm=True,
        **options,
    )
    trainer = transformers.Trainer(model, arguments, train_dataset=samples)
    trainer.remove_callback(transformers.PrinterCallback)
    return trainer


def load_trainer(save, **options):
    """Resumes, and gives the state as it is when the first step would begin."""
    import transformers

    class Resumed(Exception):
        pass

    class Stop(transformers.TrainerCallback):
        def on_train_begin(self, *_, **__):
            raise Resumed

    with tempfile.TemporaryDirectory() as scratch:
        trainer = make_trainer(scratch, **options)
        trainer.add_callback(Stop)
        try:
            trainer.train(resume_from_checkpoint=str(save))
        except Resumed:
            # Trainer restores the generators only once it has skipped to its place in the data.
            trainer._load_rng_state(str(save))
    weights = {name: p for name, p in trainer.model.named_parameters() if p.requires_grad}
    if options.get("lora"):
        weights = {name.replace(".default", ""): p for name, p in weights.items()}
    state = {
        "adapter_model.safetensors" if options.get("lora") else "model.safetensors": weights,
        "trainer_state.json": {"global_step": trainer.state.global_step},
    }
    if not options.get("save_only_model"):
        state["optimizer.pt"] = trainer.optimizer.state_dict()
        state["scheduler.pt"] = trainer.lr_scheduler.state_dict()
        state["rng_state.pth"] = {
            "python": random.getstate(),
            "numpy": np.random.get_state(),
            "cpu": torch.get_rng_state(),
        }
    return trainer.state.global_step, state


def last_of_trainer(folder):
    from transformers.trainer_utils import get_last_checkpoint

    return get_last_checkpoint(folder)


def trainer_fixture(**options):
    return Fixture(
        lambda folder: make_trainer(folder, **options).train(),
        partial(load_trainer, **options),
        "checkpoint-*",
        last_of_trainer,
    )


def steps(write, load):
    return Fixture(write, load, "step-*")


LEGACY = {"_use_new_zipfile_serialization": False}
FIXTURES = {
    "torch-training": steps(partial(write_torch, training_states), load_torch),
    "torch-training-legacy": steps(partial(write_torch, training_states, **LEGACY), load_torch),
    "torch-values": steps(partial(write_torch, tensor_states), load_torch),
    "torch-values-legacy": steps(partial(write_torch, tensor_states, **LEGACY), load_torch),
    **{f"pickle-{n}": steps(partial(write_pickle, n), load_pickle) for n in range(2, 6)},
    "json": steps(write_json, load_json),
    "npy": steps(write_npy, load_npy),
    "npz": steps(partial(write_npz, np.savez), load_npz),
    "npz-compressed": steps(partial(write_npz, np.savez_compressed), load_npz),
    "dcp": steps(write_dcp, load_dcp),
    "dcp-zstd": steps(write_dcp_zstd, load_dcp),
    "dcp-sharded": steps(partial(on_two_ranks, write_dcp), load_dcp),
    "dcp-async": steps(partial(on_two_ranks, partial(write_dcp, background=True)), load_dcp),
    "dcp-rank-metadata": steps(
        partial(on_two_ranks, partial(write_dcp, use_collectives=False)), load_dcp_by_rank
    ),
    "lightning": lightning_fixture(True),
    "lightning-link": lightning_fixture("link"),
    "accelerate": Fixture(write_accelerate, load_accelerate, "checkpoints/checkpoint_*"),
    "accelerate-fsdp": steps(partial(on_two_ranks, write_fsdp), load_fsdp),
    "trainer": trainer_fixture(),
    "trainer-only-model": trainer_fixture(save_only_model=True),
    "trainer-peft": trainer_fixture(lora=True),
}

if __name__ == "__main__":
    main(FIXTURES)
