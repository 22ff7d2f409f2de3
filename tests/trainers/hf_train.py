"""Hugging Face's Trainer as in its examples: three saves, of which two are kept, and a final model.

usage: hf_train.py DIR
"""

import os
import sys

os.environ["HF_HUB_OFFLINE"] = "1"

import torch
import transformers
from transformers.trainer_utils import get_last_checkpoint

transformers.set_seed(0)
config = transformers.GPT2Config(
    vocab_size=32, n_positions=8, n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0
)
model = transformers.GPT2LMHeadModel(config)
samples = [{"input_ids": row, "labels": row} for row in torch.randint(32, (64, 8))]
arguments = transformers.TrainingArguments(
    sys.argv[1],
    max_steps=6,
    logging_steps=1,
    save_steps=2,
    save_total_limit=2,
    learning_rate=1e-2,
    per_device_train_batch_size=4,
    use_cpu=True,
    report_to=[],
)
trainer = transformers.Trainer(model, arguments, train_dataset=samples)
trainer.train(resume_from_checkpoint=get_last_checkpoint(arguments.output_dir))
trainer.save_model()
print("Training complete")
