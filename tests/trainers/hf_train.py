"""Hugging Face's Trainer on a tiny GPT-2 made on the spot, resuming as its examples do.

usage: hf_train.py DIR
"""

import hashlib
import os
import sys

os.environ["HF_HUB_OFFLINE"] = "1"

import torch
import transformers
from transformers.trainer_utils import get_last_checkpoint

folder = sys.argv[1]
torch.set_num_threads(1)
transformers.set_seed(0)
config = transformers.GPT2Config(
    vocab_size=64, n_positions=16, n_embd=16, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0
)
model = transformers.GPT2LMHeadModel(config)
samples = [{"input_ids": row, "labels": row} for row in torch.randint(64, (32, 16))]
arguments = transformers.TrainingArguments(
    folder,
    max_steps=4,
    save_steps=2,
    save_total_limit=1,
    per_device_train_batch_size=4,
    use_cpu=True,
    report_to=[],
    disable_tqdm=True,
)
trainer = transformers.Trainer(model, arguments, train_dataset=samples)
trainer.train(resume_from_checkpoint=get_last_checkpoint(folder))

weights = b"".join(weight.detach().numpy().tobytes() for weight in model.parameters())
print("final", hashlib.sha256(weights).hexdigest()[:16])
