"""Hugging Face's Trainer, logging every 2 steps and saving every 3.

usage: hf_logging_train.py DIR [--whole-epoch]

Training ends within an epoch, or with --whole-epoch at the end of one.
"""

import os
import sys

os.environ["HF_HUB_OFFLINE"] = "1"

import torch
import transformers
from transformers.trainer_utils import get_last_checkpoint

torch.set_num_threads(1)
transformers.set_seed(0)
config = transformers.GPT2Config(
    vocab_size=32, n_positions=8, n_embd=8, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0
)
count = 36 if "--whole-epoch" in sys.argv else 48
samples = [{"input_ids": row, "labels": row} for row in torch.randint(32, (count, 8))]
arguments = transformers.TrainingArguments(
    sys.argv[1],
    max_steps=9,
    logging_steps=2,
    save_steps=3,
    save_total_limit=2,
    per_device_train_batch_size=4,
    use_cpu=True,
    report_to=[],
    disable_tqdm=True,
)
model = transformers.GPT2LMHeadModel(config)
trainer = transformers.Trainer(model, arguments, train_dataset=samples)
trainer.train(resume_from_checkpoint=get_last_checkpoint(arguments.output_dir))
print("Training complete")
