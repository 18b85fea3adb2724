"""The Key node."""

from dataclasses import dataclass

from comfy_api.latest import io

from ...myopia_core.errors import MyopiaError
from ...myopia_core.marks.keys import CREATE_HELP, KEEP_IT, NAME_HELP, Key
from ..common.display import card
from ..common.folders import keyring
from ..common.inputs import CATEGORY, KEY


@dataclass(frozen=True)
class KeyName:
    """The value of a key socket. It holds no secret, so no node that prints or saves its input can leak one."""

    name: str

    def load(self) -> Key:
        return keyring().load(self.name)


class MyopiaKey(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaKey",
            display_name="Mark Key",
            category=CATEGORY,
            description="Chooses one of your secret keys by its name, or makes one. The workflow holds only the name.",
            has_intermediate_output=True,
            inputs=[
                io.String.Input("name", default="mine", tooltip=NAME_HELP),
                io.Boolean.Input("create", default=False, tooltip=CREATE_HELP),
            ],
            outputs=[KEY.Output("key", display_name="key", tooltip="For Mark, Trace and Protect.")],
        )

    @classmethod
    def fingerprint_inputs(cls, name: str | None, create: bool | None) -> object:
        """The host must not answer from its cache once a key's file has been replaced or removed."""
        try:
            return keyring().file((name or "").strip()).stat().st_mtime_ns
        except (MyopiaError, OSError):
            return float("nan")

    @classmethod
    def execute(cls, name: str, create: bool) -> io.NodeOutput:
        chosen = KeyName(name.strip())
        file = keyring().file(chosen.name)
        headline = f"Your key {chosen.name!r}" if file.exists() else f"A new key, {chosen.name!r}"
        keyring().load(chosen.name, create)
        return io.NodeOutput(chosen, ui=card(headline, [f"It is in {file}.", KEEP_IT]))
