"""What the tab imports of Automatic1111, which no package index has, around the real networks of its `ldm`.

$CHECKPOINT is the test checkpoint, and $CLIP a folder with its text encoder's config and tokenizer. in_host/ has the
checks that run in a real WebUI.
"""

import os
from pathlib import Path
from threading import Lock
from types import SimpleNamespace

import torch
from ldm.modules.diffusionmodules.model import Decoder, Encoder
from ldm.modules.diffusionmodules.openaimodel import UNetModel
from safetensors.torch import load_file
from torch import nn
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

CHECKPOINT, CLIP = os.environ["CHECKPOINT"], Path(os.environ["CLIP"])
VAE = {"ch": 128, "ch_mult": [1, 2, 4, 4], "num_res_blocks": 2, "attn_resolutions": [], "resolution": 256}
VAE |= {"in_channels": 3, "out_ch": 3, "z_channels": 4}
UNET = {"image_size": 32, "in_channels": 4, "out_channels": 4, "model_channels": 320, "num_res_blocks": 1}
UNET |= {"channel_mult": [1], "attention_resolutions": [1], "num_heads": 8, "context_dim": 768}


class Text(nn.Module):
    def __init__(self):
        super().__init__()
        self.transformer = CLIPTextModel(CLIPTextConfig.from_pretrained(CLIP / "text_encoder"))
        self.tokenizer = CLIPTokenizer.from_pretrained(CLIP / "tokenizer")

    def forward(self, prompts):
        tokens = self.tokenizer(list(prompts), padding="max_length", truncation=True, return_tensors="pt")
        return self.transformer(tokens.input_ids).last_hidden_state


class Model(nn.Module):
    is_sd1, is_sd2, is_sdxl, parameterization, scale_factor = True, False, False, "eps", 0.18215
    sd_checkpoint_info = SimpleNamespace(filename=CHECKPOINT)
    alphas_cumprod = (1 - torch.linspace(0.00085**0.5, 0.012**0.5, 1000).square()).cumprod(0)

    def __init__(self):
        super().__init__()
        self.model = nn.ModuleDict({"diffusion_model": UNetModel(**UNET, use_spatial_transformer=True, legacy=False)})
        self.model.conditioning_key = "crossattn"
        convolutions = {"quant_conv": nn.Conv2d(8, 8, 1), "post_quant_conv": nn.Conv2d(4, 4, 1)}
        self.first_stage_model = nn.ModuleDict({"encoder": Encoder(**VAE), "decoder": Decoder(**VAE), **convolutions})
        self.cond_stage_model = Text()
        positions = self.cond_stage_model.transformer.text_model.embeddings.position_ids
        missing = {"cond_stage_model.transformer.text_model.embeddings.position_ids": positions}
        self.load_state_dict(load_file(CHECKPOINT) | missing)


class State:
    interrupted = False

    def begin(self, job):
        self.interrupted = False

    def interrupt(self):
        self.interrupted = True

    def end(self):
        pass


class SdConditioning(list):
    def __init__(self, prompts, width, height):
        super().__init__(prompts)


tabs = []
call_queue = SimpleNamespace(queue_lock=Lock())
devices = SimpleNamespace(device=torch.device("cpu"), dtype_unet=torch.float32, dtype_vae=torch.float32)
lowvram = SimpleNamespace(send_everything_to_cpu=lambda: None)
paths = SimpleNamespace(data_path=str(Path.cwd()))
prompt_parser = SimpleNamespace(SdConditioning=SdConditioning)
script_callbacks = SimpleNamespace(on_ui_tabs=tabs.append)
sd_models = SimpleNamespace(checkpoints_list={"test": Model.sd_checkpoint_info})
sd_vae = SimpleNamespace(loaded_vae_file="models/VAE/separate-vae.safetensors")
shared = SimpleNamespace(sd_model=Model().eval(), state=State())
