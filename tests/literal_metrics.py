"""The metrics one frame at a time, through transformers' own forward passes. It shares no code with tpd_core."""

import torch
import transformers


@torch.inference_mode()
def cosines(name, images, text, **padding):
    model, processor = (kind.from_pretrained(name) for kind in (transformers.AutoModel, transformers.AutoProcessor))
    outputs = (model(**processor(text=[text], images=[image], return_tensors="pt", **padding)) for image in images)
    return [torch.cosine_similarity(output.text_embeds, output.image_embeds).item() for output in outputs]


@torch.inference_mode()
def captions(name, images):
    model = transformers.BlipForConditionalGeneration.from_pretrained(name)
    processor = transformers.BlipProcessor.from_pretrained(name)
    tokens = (model.generate(**processor(images=image, return_tensors="pt"), max_new_tokens=30) for image in images)
    return [processor.decode(row[0], skip_special_tokens=True).strip() for row in tokens]


@torch.inference_mode()
def text_cosine(name, left, right):
    tower = transformers.CLIPModel.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    ends = (tower.text_model(**tokenizer(text, return_tensors="pt")).pooler_output for text in (left, right))
    return torch.cosine_similarity(*map(tower.text_projection, ends)).item()
