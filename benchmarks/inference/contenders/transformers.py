"""The shortest transformers scripts that do what the `loomlet` commands do, started afresh and offline."""

import os
import sys
from pathlib import Path

from harness import run
from rows import THREADS, Job

from . import Options, Run

# Naming the model's class starts sooner than `pipeline` or an auto class.
SCRIPT = """
import sys, torch
from transformers import {model} as Model, PreTrainedTokenizerFast

folder, text = sys.argv[1:]
tokenizer, model = PreTrainedTokenizerFast.from_pretrained(folder), Model.from_pretrained(folder)
ids = tokenizer(text, return_tensors="pt").input_ids
with torch.inference_mode():
    print({result}, end="")
"""
GENERATE = "tokenizer.decode(model.generate(ids, max_new_tokens={tokens}, do_sample=False)[0, ids.shape[1]:])"
PREDICT = "model(ids).logits.softmax(1)[0, 1].item()"


def options(job: Job) -> Options:
    return {}


def load(job: Job, folder: Path) -> Run:
    os.environ["HF_HUB_OFFLINE"] = "1"
    if job.task == "generate":
        script, parse = SCRIPT.format(model="GPT2LMHeadModel", result=GENERATE.format(tokens=job.tokens)), str
    else:
        script, parse = SCRIPT.format(model="BertForSequenceClassification", result=PREDICT), float
    return lambda texts: [parse(run(sys.executable, "-c", script, folder, *texts, threads=THREADS).stdout)]
