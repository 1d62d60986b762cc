"""A Kiln model in PyTorch, from nothing but its file."""

import json
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file

from bench import layers
from bench.peers import torch_net


class SavedModel(torch.nn.Module):
    """Takes rows as the ONNX export does, raw features or pixels from 0 to 255 as N×C×H×W, to probabilities."""

    def __init__(self, run: Path) -> None:
        super().__init__()
        with safe_open(run / "model.safetensors", "pt") as file:
            metadata = file.metadata()
        encoding, classes = json.loads(metadata["encoding"]), len(json.loads(metadata["classes"]))
        self.sigmoid = metadata["output"] == "sigmoid"
        outputs = 1 if self.sigmoid and classes == 2 else classes
        self.net = torch_net.build(layers.parse(metadata["layers"], tuple(encoding["shape"]), outputs))
        self.net.load_state_dict(load_file(run / "model.safetensors"))
        scale, unit = encoding.get("centre", encoding), 255 if encoding.get("pixels") else 1
        self.mean, self.deviation = (unit * torch.tensor(scale.get(*key)) for key in [("mean", 0), ("deviation", 1)])
        self.eval()

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        logits = self.net((rows - self.mean) / self.deviation)
        if not self.sigmoid:
            return logits.softmax(1)
        scores = (torch.cat([-logits, logits], 1) if logits.shape[1] == 1 else logits).sigmoid()
        return scores / scores.sum(1, keepdim=True)

    @torch.inference_mode()
    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        return self(torch.from_numpy(rows)).numpy()
