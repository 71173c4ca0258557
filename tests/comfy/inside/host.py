"""Loads ComfyUI and runs its nodes by id."""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).parents[2]
_base = tempfile.TemporaryDirectory()
STOCK_NODE_FILES = "custom_sampler model_advanced easycache apg cfg slg nag context_windows wan lt hooks flux".split()
STOCK_NODE_FILES += ["kandinsky5", "textgen", "hunyuan"]
NEWER_NODE_FILES = ["minimax_h3"]


def load_host(cpu=True):
    root = Path(os.environ["COMFYUI_PATH"])
    sys.path[:0] = [str(root)]
    sys.path.append(str(TESTS))
    from comfy.cli_args import args

    args.cpu, args.base_directory = cpu, _base.name
    import comfy.utils

    import nodes

    comfy.utils.set_progress_bar_enabled(False)

    stock, newer = ([root / "comfy_extras" / f"nodes_{n}.py" for n in f] for f in (STOCK_NODE_FILES, NEWER_NODE_FILES))

    async def load():
        for path in [*stock, *filter(Path.exists, newer), TESTS.parent]:
            assert await nodes.load_custom_node(str(path)), path

    asyncio.run(load())


def shown(node_id, **inputs):
    """All that one of the newer kind of node returns, with its `ui`."""
    import nodes

    return nodes.NODE_CLASS_MAPPINGS[node_id].PREPARE_CLASS_CLONE({"hidden_inputs": {}}).execute(**inputs)


def outputs(node_id, **inputs):
    from comfy_api.latest import io

    import nodes

    node = nodes.NODE_CLASS_MAPPINGS[node_id]
    return shown(node_id, **inputs).args if issubclass(node, io.ComfyNode) else getattr(node(), node.FUNCTION)(**inputs)


def node(node_id, **inputs):
    return outputs(node_id, **inputs)[0]
