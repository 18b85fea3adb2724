"""Prompts for ComfyUI's HTTP API, written by hand or read from a saved workflow."""

import itertools
import json

from support.host import checkpoint

MODEL, CLIP, VAE = (["checkpoint", slot] for slot in range(3))
SPACES = itertools.count()


def node(kind, **inputs):
    return {"class_type": kind, "inputs": inputs}


def loader():
    return {"checkpoint": node("CheckpointLoaderSimple", ckpt_name=checkpoint().name)}


def listed(*names):
    return node("CreateList", **{f"inputs.input{index}": [name, 0] for index, name in enumerate(names)})


def ksampler(model=MODEL, clip=CLIP):
    """Always the same image. Its prompt ends in more spaces each time, so that the host's cache cannot answer."""
    options = {"seed": 1, "steps": 2, "cfg": 4, "sampler_name": "euler", "scheduler": "normal", "denoise": 1}
    text, empty = ["text", 0], ["empty", 0]
    return {
        "text": node("CLIPTextEncode", clip=clip, text="a photo of sks person" + " " * next(SPACES)),
        "empty": node("EmptyLatentImage", width=64, height=64, batch_size=1),
        "sampler": node("KSampler", model=model, positive=text, negative=text, latent_image=empty, **options),
        "decode": node("VAEDecode", samples=["sampler", 0], vae=VAE),
        "save": node("MyopiaSavePhotos", images=["decode", 0], filename_prefix="sample"),
    }


def with_defaults(server, kind, **inputs):
    """A node as the page would add it."""
    required = server.get(f"/object_info/{kind}").json()[kind]["input"]["required"]
    return node(kind, **{name: spec[1]["default"] for name, spec in required.items() if "default" in spec[1]} | inputs)


def from_workflow(server, path):
    """What the page would queue. It fails if the file's widgets no longer line up with the nodes' inputs."""
    workflow, schemas, prompt = json.loads(path.read_text()), server.get("/object_info").json(), {}
    links = {link[0]: [str(link[1]), link[2]] for link in workflow["links"]}
    for each in workflow["nodes"]:
        if each["type"] in ("Note", "MarkdownNote"):
            continue
        schema, values, inputs = schemas[each["type"]], list(each.get("widgets_values") or []), {}
        for group in ("required", "optional"):
            for name in schema["input_order"].get(group, []):
                kind, extra, *_ = *schema["input"][group][name], {}
                if isinstance(kind, list) or kind in ("COMBO", "INT", "FLOAT", "STRING", "BOOLEAN"):
                    inputs[name] = values.pop(0)
                    if extra.get("control_after_generate"):
                        values.pop(0)
        assert not (values and each["type"].startswith("Myopia")), each
        inputs |= {slot["name"]: links[slot["link"]] for slot in each["inputs"] if slot["link"] is not None}
        prompt[str(each["id"])] = node(each["type"], **inputs) | {"_meta": {"title": each.get("title", "")}}
    return prompt
