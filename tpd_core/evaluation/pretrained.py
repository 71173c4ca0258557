"""Loads a transformers model from the hub or a folder. The name may come from a stranger, so no code in it is run."""

import json
import re
from typing import Any

import torch

from ..hub import hub_name_or_folder

# A configuration can name a hub repository as its attention kernel, which transformers would import.
_HUB_KERNEL = re.compile(r'_implementation\w*": [^,]*/')


class Pretrained:
    """A float32 model on the CPU, and its processor. Whoever holds it may move `model` between calls."""

    def __init__(self, label: str, name: str, model_class: str) -> None:
        import transformers

        self.name = name
        source = hub_name_or_folder(label, name)
        try:
            if _HUB_KERNEL.search(json.dumps(transformers.PretrainedConfig.get_config_dict(source)[0])):
                raise ValueError("It names a kernel to download, and TPD runs no code from a model's files.")
            model, report = getattr(transformers, model_class).from_pretrained(
                source,
                trust_remote_code=False,
                # The default models come as pickles, which older torch cannot read safely.
                use_safetensors=None if torch.__version__ >= "2.6" else True,
                output_loading_info=True,
            )
            self.processor = transformers.AutoProcessor.from_pretrained(source, trust_remote_code=False)
        except Exception as error:  # the hub, the file formats and the tokenizers each have their own
            reason = str(error).strip().partition("\n")[0]
            raise ValueError(
                f"{label} is {name!r}, which could not be loaded. Give a Hugging Face name or a folder. ({reason})"
            ) from None
        if missing := report["missing_keys"]:
            raise ValueError(
                f"{label} is {name!r}, which lacks weights such as {min(missing)}. It is another kind of model."
            )
        self.model: Any = model.float().eval()

    def on_device(self, inputs: Any) -> Any:
        return inputs.to(next(self.model.parameters()).device)
