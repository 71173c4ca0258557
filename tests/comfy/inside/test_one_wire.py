"""The TPD node on the CLIP wire."""

import copy

import comfy.hooks
import comfy.sd
import folder_paths
import pytest
import tiny_models
import torch
from comfy.patcher_extension import WrappersMP
from comfy.supported_models_base import ClipTarget
from comfy.text_encoders import z_image
from host import node, outputs, shown
from rig import flat, with_wrapper
from safetensors.torch import save_file

PROMPT, SCENE = "a quiet desert where a red ball rolls in", "a quiet desert"
CONTROLS = {"strength": 1.0, "schedule": "standard"}
needs_h3 = pytest.mark.skipif("h3" not in tiny_models.KINDS, reason="this ComfyUI has no MiniMax H3")


class Graph:
    """A loader's outputs, and the TPD node on its CLIP."""

    def __init__(self, name="miniature", **inputs):
        if name == "miniature":
            self.model, self.plain_clip, _, self.latent = outputs("TPDLoadMiniature")
        else:
            self.model, self.plain_clip = tiny_models.model(name), tiny_models.clip(name)
            self.latent, self.encoded = tiny_models.latent(name), self.plain_clip.cond_stage_model.encoded
        made = shown("TPDGuidance", clip=self.plain_clip, **CONTROLS | inputs)
        (self.clip, self.trace), (self.report,) = made.args, made.ui["tpd"]

    def sample(self, positive, negative="", model=None, seed=5, clip=None, cfg=4.5):
        """Text is encoded through the TPD node, or through `clip`."""
        positive, negative = (encode(clip or self.clip, c) if isinstance(c, str) else c for c in (positive, negative))
        self.batches = []

        def count(run, x, *args, **kwargs):
            self.batches.append(len(x))
            return run(x, *args, **kwargs)

        model = with_wrapper(model or self.model, WrappersMP.APPLY_MODEL, count)
        options = {"seed": seed, "steps": 10, "cfg": cfg, "sampler_name": "euler", "scheduler": "simple"}
        return node("KSampler", model=model, positive=positive, negative=negative, latent_image=self.latent, **options)

    def stock(self, *texts, **options):
        return self.sample(*texts, clip=self.plain_clip, **options)

    def three_nodes(self, prompt=PROMPT, negative="", clip=None, model=None, **decompose):
        """The positive, the negative and the model."""
        plan = node("TPDDecompose", prompt=prompt, **decompose)
        positive, counterfactual, negative = outputs(
            "TPDCounterfactualConditioning", clip=clip or self.plain_clip, plan=plan, negative=negative
        )
        return (
            positive,
            negative,
            node("TPDApply", model=model or self.model, counterfactual=counterfactual, **CONTROLS),
        )


def encode(clip, text):
    return node("CLIPTextEncode", clip=clip, text=text)


def same(left, right):
    return all(map(torch.equal, flat(left), flat(right)))


@pytest.mark.parametrize("prompt", [PROMPT, "a quiet lake [30%] a yellow sun comes out [70%] a red ball rolls in"])
def test_it_equals_the_three_nodes_and_shares_their_model_calls(prompt):
    graph = Graph()
    expected, batches = graph.sample(*graph.three_nodes(prompt)), graph.batches
    assert same(graph.sample(prompt), expected) and graph.batches == batches and batches.count(2) == 10
    assert not same(graph.stock(prompt), expected)
    assert graph.report["status"] == "guided" and "TPD ran on steps 1 to 5 of 10" in graph.report["text"]


def test_across_two_stages():
    def two_stages(positive, negative, model):
        inputs = {"model": model, "positive": positive, "negative": negative, "noise_seed": 5, "steps": 10, "cfg": 4.5}
        latent = graph.latent
        for start, end, is_first in ((0, 6, "enable"), (6, 10, "disable")):
            stage = {"start_at_step": start, "end_at_step": end, "sampler_name": "euler", "scheduler": "simple"}
            noise = {"add_noise": is_first, "return_with_leftover_noise": is_first}
            latent = node("KSamplerAdvanced", latent_image=latent, **inputs, **stage, **noise)
        return latent

    graph = Graph()
    latent = two_stages(encode(graph.clip, PROMPT), encode(graph.clip, ""), graph.model)
    assert same(latent, two_stages(*graph.three_nodes())) and graph.report["status"] == "guided"
    assert "22 model passes in 10 steps" in shown("TPDTrace", trace=graph.trace, latent=latent).ui["text"][0]


def test_behind_a_lora_loader(tmp_path):
    graph = Graph()
    rows, columns = graph.model.model.diffusion_model.blocks[0].cross_attn.v.weight.shape
    name, seeded = "diffusion_model.blocks.0.cross_attn.v.lora", torch.Generator().manual_seed(0)
    shapes = {f"{name}_up.weight": (rows, 2), f"{name}_down.weight": (2, columns)}
    save_file(
        {key: torch.randn(shape, generator=seeded) / 9 for key, shape in shapes.items()}, tmp_path / "a.safetensors"
    )
    folder_paths.add_model_folder_path("loras", str(tmp_path))
    lora = {"model": graph.model, "lora_name": "a.safetensors", "strength_model": 1.0, "strength_clip": 1.0}
    model, clip = outputs("LoraLoader", clip=graph.clip, **lora)
    expected = graph.sample(
        *graph.three_nodes(model=model, clip=outputs("LoraLoader", clip=graph.plain_clip, **lora)[1])
    )
    assert same(graph.sample(PROMPT, model=model, clip=clip), expected) and not same(graph.sample(PROMPT), expected)
    assert isinstance(clip, comfy.sd.CLIP)


@pytest.mark.parametrize("place", ["on the CLIP", "on both conds", "on the positive"])
def test_with_a_users_own_hooks(place):
    graph, other = Graph(), node("TPDLoadMiniature")
    other.model.diffusion_model.blocks[0].ffn[0].weight.data *= 1.3
    hooks = comfy.hooks.create_hook_model_as_lora(comfy.hooks.get_patch_weights_from_model(other), {}, 0.5, 0)

    def hooked_clip(clip):
        inputs = {"hooks": hooks, "apply_to_conds": True, "schedule_clip": False}
        return node("SetClipHooks", clip=clip, **inputs) if place == "on the CLIP" else clip

    def hooked(positive, negative, model=None):
        inputs = {"strength": 1.0, "set_cond_area": "default", "hooks": hooks}
        if place == "on both conds":
            positive, negative = outputs(
                "PairConditioningSetProperties", positive_NEW=positive, negative_NEW=negative, **inputs
            )
        elif place == "on the positive":
            positive = node("ConditioningSetProperties", cond_NEW=positive, **inputs)
        return positive, negative, model

    expected, batches = graph.sample(*hooked(*graph.three_nodes(clip=hooked_clip(graph.plain_clip)))), graph.batches
    clip = hooked_clip(graph.clip)
    assert same(graph.sample(*hooked(encode(clip, PROMPT), encode(clip, ""))), expected) and graph.batches == batches
    assert not same(graph.sample(PROMPT), expected)


def test_with_nag():
    graph = Graph()
    model = node("NAGuidance", model=graph.model, nag_scale=5.0, nag_alpha=0.5, nag_tau=1.5)
    expected = graph.sample(*graph.three_nodes(negative="a busy street", model=model), cfg=1.0)
    assert same(graph.sample(PROMPT, "a busy street", model, cfg=1.0), expected)
    assert not same(graph.sample(PROMPT, "a busy street", cfg=1.0), expected)


def test_a_second_queue_with_another_seed():
    graph = Graph()
    conds, three = (encode(graph.clip, PROMPT), encode(graph.clip, "")), graph.three_nodes()
    assert all(same(graph.sample(*conds, seed=seed), graph.sample(*three, seed=seed)) for seed in (1, 2, 1))


def test_each_text_is_encoded_once_and_only_if_a_run_needs_it():
    graph = Graph("wan21")
    conds = [encode(graph.clip, text) for text in ("a bay | a storm", "a ship where a mast falls")]
    for seed in (1, 2):
        graph.sample(*conds, seed=seed)
    assert graph.encoded == ["a bay, a storm", "a ship where a mast falls", "a bay"]


@pytest.mark.parametrize(
    ("bound", "negative", "needs_it"),
    [("relative", PROMPT, False), ("literal", "blurry", False), ("literal", PROMPT, True)],
)
def test_the_empty_prompt_is_only_for_the_papers_rule_with_no_negative(bound, negative, needs_it):
    settings = node("TPDSettings", method="tpd", bound=bound, beta=10.0, q=1.0, alpha0="300")
    graph = Graph("wan21", settings=settings)
    graph.three_nodes(negative=negative)
    graph.sample(PROMPT, negative)
    assert ("" in graph.encoded) == needs_it and graph.report["status"] == "guided"


@pytest.mark.parametrize(
    ("prompt", "strength", "status"),
    [(" a bay\u00a0at dawn, cinematic ", 1.0, "idle"), ("", 1.0, "idle"), ("a bay | a storm", 0.0, "off")],
)
def test_with_no_event_or_no_strength_it_is_stock_and_encodes_no_more(prompt, strength, status):
    graph = Graph("wan21", strength=strength, schedule="fast")
    latent, batches = graph.sample(prompt, "blurry"), graph.batches
    assert len(graph.encoded) == 2 and graph.report["status"] == status
    assert same(latent, graph.stock(prompt, "blurry")) and batches == graph.batches
    assert "TPD is off, because" in shown("TPDTrace", trace=graph.trace, latent=latent).ui["text"][0]


def test_a_picture_with_no_event_is_left_alone():
    graph = Graph("wan21")
    graph.latent = tiny_models.latent("wan21", frames=1)
    assert same(graph.sample("a bay"), graph.stock("a bay"))


@pytest.mark.parametrize("prompt", [PROMPT, SCENE])
@pytest.mark.parametrize("negative", ["blurry | ugly | text", "a street where a car drives in", "a [9s] b", "(a | b)"])
def test_a_negative_that_happens_to_split_is_only_a_negative(prompt, negative):
    graph = Graph("wan21")
    assert same(graph.sample(prompt, negative), graph.sample(prompt, encode(graph.plain_clip, negative)))


@pytest.mark.parametrize("make_negative", ["ConditioningZeroOut", None])
def test_a_negative_made_from_the_positive(make_negative):
    def with_negative(positive, _, model=None):
        return positive, node(make_negative, conditioning=positive) if make_negative else positive, model

    graph, prompt = Graph("wan21"), "a bay | a storm"
    expected, batches = graph.sample(*with_negative(*graph.three_nodes(prompt))), graph.batches
    assert same(graph.sample(*with_negative(encode(graph.clip, prompt), None)), expected) and graph.batches == batches


def test_combined_prompts():
    def combined(first, second):
        return node("ConditioningCombine", conditioning_1=first, conditioning_2=encode(graph.clip, second))

    graph = Graph("wan21")
    positive, negative, model = graph.three_nodes()
    positive = node("ConditioningCombine", conditioning_1=encode(graph.plain_clip, "cliffs"), conditioning_2=positive)
    assert same(graph.sample(combined(encode(graph.clip, "cliffs"), PROMPT)), graph.sample(positive, negative, model))
    with pytest.raises(ValueError, match="two prompts with events"):
        graph.sample(combined(encode(graph.clip, "a bay | a storm"), PROMPT))
    assert graph.report["status"] == "failed" and "two prompts with events" in graph.report["text"]


def test_two_routes_on_one_sampler_are_refused():
    graph = Graph()
    with pytest.raises(ValueError, match="gets TPD twice"):
        graph.sample(*graph.three_nodes(clip=graph.clip))
    with pytest.raises(ValueError, match="clip already has TPD"):
        node("TPDGuidance", clip=graph.clip.clone(), **CONTROLS)


def test_an_enhancer_gets_its_text_untouched_and_its_answer_is_guided():
    graph, request = Graph("wan21"), "Expand this | in 2 parts: [0s-2s] a bay [40%] a storm"
    answer = node("TextGenerate", clip=graph.clip, prompt=request, max_length=9, sampling_mode={"sampling_mode": "off"})
    assert graph.plain_clip.cond_stage_model.asked == [f"{request} <end>"] and not graph.encoded
    assert same(graph.sample(answer), graph.sample(*graph.three_nodes(answer)))


@pytest.mark.parametrize(
    ("short", "expected"),
    [("a bay | a storm", "a bay <end> a bay"), ("an oil painting of a bay", "an oil painting of a bay <end> a bay")],
)
def test_a_node_that_merges_two_tokenizations(short, expected):
    class TwoTokenizers(tiny_models.WordTokenizer):
        def tokenize_with_weights(self, text, *_):
            return {name: [*text.split(), "<end>"] for name in ("l", "qwen25_7b")}

    graph, plain = Graph("wan21"), tiny_models.clip("wan21", TwoTokenizers)
    clip = node("TPDGuidance", clip=plain, **CONTROLS)
    graph.sample(node("CLIPTextEncodeKandinsky5", clip=clip, clip_l=short, qwen25_7b="a bay | a storm"))
    whole, scene = plain.cond_stage_model.encoded
    assert whole.endswith("<end> a bay, a storm") and "|" not in whole and scene == expected


def test_the_graphs_own_text_encoder_splits_the_prompt():
    graph, prompt = Graph("ltx2", llm="text encoder"), "a bay with a storm on its way in"
    encoder = graph.plain_clip.cond_stage_model
    encoder.answer = '{"events": ["with a storm on its way in"]}\n'
    graph.sample(prompt, "blurry, then sharp")
    assert graph.encoded[-1] == "a bay" and "Scene (llm): a bay" in graph.report["text"]
    assert encoder.asked and all(prompt in question for question in encoder.asked)


def test_a_real_language_model_class_is_asked_and_its_noise_falls_back_on_the_rules():
    config = {"vocab_size": 151_700, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 3}
    config |= {"num_attention_heads": 1, "num_key_value_heads": 1}
    target = ClipTarget(z_image.ZImageTokenizer, z_image.te())
    clip = comfy.sd.CLIP(target, model_options={"qwen3_4b_model_config": config, "dtype": torch.float32})
    tiny_models.fill(clip.cond_stage_model)
    numbers = {"gamma": "0.5", "rho_early": "0.7", "rho_late": "0.3"}
    plan = node("TPDDecompose", prompt=PROMPT, llm="text encoder", clip=clip, **numbers)
    assert (plan.early, plan.sources.clauses, plan.llm.endpoint) == (SCENE, "fallback", "text encoder")


def test_a_text_encoder_that_cannot_write_is_named():
    with pytest.raises(ValueError, match="this one cannot write"):
        Graph(llm="text encoder").sample(PROMPT)


def test_an_empty_scene_is_pushed_against_the_empty_prompt():
    graph = Graph("wan21")
    graph.sample("| he takes off his hat", "blurry")
    assert graph.encoded == ["he takes off his hat", "blurry", ""] and graph.report["status"] == "guided"


def test_an_older_node_that_encodes_to_a_dict_and_a_sampler_that_copies_its_conds():
    graph = Graph("wan21")
    options = graph.clip.encode_from_tokens(graph.clip.tokenize(PROMPT), return_pooled=True, return_dict=True)
    positive, expected = [[options.pop("cond"), options]], graph.sample(*graph.three_nodes())
    rebuilt = [[text, {**options}] for text, options in positive]
    assert all(same(graph.sample(conds), expected) for conds in (positive, copy.deepcopy(positive), rebuilt))


def test_the_model_keeps_its_dynamic_vram(monkeypatch):
    """Only a GPU has it, so the host is told that this model does."""
    graph, reloads = Graph("wan21"), []
    monkeypatch.setattr(graph.model, "is_dynamic", lambda: True)
    monkeypatch.setattr(
        graph.model, "get_non_dynamic_delegate", lambda: reloads.append(1) or graph.model, raising=False
    )
    positive = node("FluxGuidance", conditioning=encode(graph.clip, PROMPT), guidance=3.0)
    node(
        "CFGGuider",
        model=graph.model,
        positive=positive,
        negative=node("ConditioningZeroOut", conditioning=positive),
        cfg=4.0,
    )
    assert not reloads
    hooks = comfy.hooks.create_hook_lora({}, 1, 0)
    positive = node("ConditioningSetProperties", cond_NEW=positive, strength=1.0, set_cond_area="default", hooks=hooks)
    node("BasicGuider", model=graph.model, conditioning=positive)
    assert reloads


@needs_h3
@pytest.mark.parametrize("node_id", ["MiniMaxH3ImageToVideo", "MiniMaxH3ReferenceToVideo"])
def test_h3s_counterfactual_has_the_same_pictures(node_id):
    graph, pictures = Graph("h3"), torch.rand(2, 1, 64, 64, 3, generator=torch.Generator().manual_seed(0))
    inputs = {"vae": tiny_models.VAE("h3"), "width": 64, "height": 64, "length": 22}
    if node_id == "MiniMaxH3ImageToVideo":
        inputs |= {"first_frame": pictures[0], "last_frame": pictures[1]}
    else:
        inputs |= {"audio_vae": None, "ref_images": dict(enumerate(pictures))}
    positive, graph.latent = outputs(node_id, clip=graph.clip, prompt=PROMPT, **inputs)
    calls = []

    def note(run, *args, **kwargs):
        calls.append(kwargs["minimax_payload"]["cond_video_latents"])
        return run(*args, **kwargs)

    graph.sample(positive, positive, with_wrapper(graph.model, WrappersMP.DIFFUSION_MODEL, note), cfg=1.0)
    assert len(calls) == 12 and all(len(call) == 2 and all(map(torch.equal, call, calls[0])) for call in calls)
    whole, scene = graph.encoded
    assert whole.count("<picture") == 2 and scene == whole.replace(PROMPT, SCENE) and graph.report["status"] == "guided"


def test_hunyuanvideos_image_encoder_gives_the_counterfactual_its_picture():
    graph, vision = Graph("hunyuan"), type("Vision", (), {"mm_projected": torch.ones(1, 4, 8)})
    inputs = {"clip_vision_output": vision, "prompt": PROMPT, "image_interleave": 2}
    graph.sample(node("TextEncodeHunyuanVideo_ImageToVideo", clip=graph.clip, **inputs), cfg=1.0)
    whole, _, scene = graph.encoded
    assert whole.startswith("<picture") and scene == whole.replace(PROMPT, SCENE)


@pytest.mark.parametrize(
    ("name", "frames", "mark", "frame_rate", "fps", "gamma"),
    [
        ("wan21", 5, "[frame 4]", None, "", 4 / 16),
        ("wan21", 9, "[1.5s]", None, "16", 24 / 32),
        ("mochi", 5, "[frame 18]", None, "", 18 / 24),
        ("ltx2", 5, "[1s]", 24.0, "", 24 / 32),
        ("ltx2", 5, "[1s]", 24.0, 8, 8 / 32),
        pytest.param("h3", 12, "[1s]", None, "", 24 / 38, marks=needs_h3),
    ],
)
def test_times_are_measured_against_the_real_clip(name, frames, mark, frame_rate, fps, gamma):
    graph = Graph(name, fps=fps)
    graph.latent, positive = tiny_models.latent(name, frames=frames), encode(graph.clip, f"a bay {mark} a storm")
    if frame_rate:
        positive = node("LTXVConditioning", positive=positive, negative=positive, frame_rate=frame_rate)
    graph.sample(positive, cfg=1.0)
    assert f"gamma {gamma:.3g} (timestamps)" in graph.report["text"]


@pytest.mark.parametrize(("mark", "message"), [("[1s]", "set fps"), ("[frame 17]", "past the clip's end, at frame 16")])
def test_a_time_that_cannot_be_placed_is_refused(mark, message):
    graph = Graph("wan21")
    with pytest.raises(ValueError, match=message):
        graph.sample(f"a bay {mark} a storm")
    assert graph.report["status"] == "failed" and message in graph.report["text"]


def test_decomposes_frames_must_be_the_latents():
    graph = Graph("wan21")
    graph.sample(*graph.three_nodes(onsets="0.5s", frames="17", fps="16"))
    with pytest.raises(ValueError, match="against 81 frames, but this clip has 17"):
        graph.sample(*graph.three_nodes(onsets="0.5s", frames="81", fps="16"))


def test_a_plan_set_by_hand():
    by_hand = {"early": "a green leaf", "event": "it reddens", "gamma": "70%"}
    graph = Graph("wan21", plan=node("TPDDecompose", prompt="a leaf in autumn", **by_hand))
    assert same(graph.sample("a leaf in autumn"), graph.sample(*graph.three_nodes("a leaf in autumn", **by_hand)))
    with pytest.raises(ValueError, match="plan is for another prompt"):
        graph.sample(PROMPT)


def test_the_miniature_takes_an_ordinary_negative_and_refuses_what_it_cannot_draw():
    graph = Graph()
    assert same(graph.sample(PROMPT, "blurry, low quality"), graph.sample(PROMPT, ""))
    with pytest.raises(ValueError, match="does not know the prompt 'a cat'"):
        graph.stock("a cat")
    for empty in (node("EmptyLatentImage", width=64, height=64), tiny_models.latent("wan21", frames=8, side=16)):
        graph.latent = empty
        with pytest.raises(ValueError, match="connect the latent output of TPD Load Miniature"):
            graph.sample(PROMPT)
