"""Loads ComfyUI and runs its nodes by id."""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).parents[2]
_base = tempfile.TemporaryDirectory()
STOCK_NODE_FILES = "custom_sampler model_advanced easycache apg cfg slg nag context_windows wan lt hooks flux".split()


def load_host(cpu=True):
    root = Path(os.environ["COMFYUI_PATH"])
    sys.path[:0] = [str(root)]
    sys.path.append(str(TESTS))
    from comfy.cli_args import args

    args.cpu, args.base_directory = cpu, _base.name
    import comfy.utils

    import nodes

    comfy.utils.set_progress_bar_enabled(False)

    async def load():
        for path in [*(root / "comfy_extras" / f"nodes_{name}.py" for name in STOCK_NODE_FILES), TESTS.parent]:
            assert await nodes.load_custom_node(str(path)), path

    asyncio.run(load())


def outputs(node_id, **inputs):
    from comfy_api.latest import io

    import nodes

    node = nodes.NODE_CLASS_MAPPINGS[node_id]
    if issubclass(node, io.ComfyNode):
        return node.PREPARE_CLASS_CLONE({"hidden_inputs": {}}).execute(**inputs).args
    return getattr(node(), node.FUNCTION)(**inputs)


def node(node_id, **inputs):
    return outputs(node_id, **inputs)[0]
