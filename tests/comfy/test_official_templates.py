"""The TPD node, spliced by one wire into ComfyUI's ten most-used video templates. Run with `make test-browser`.

The templates are read from their own package, and exported by the real editor. Tiny random models then take the
loaders' places, and the clips are made small.
"""

import json
from importlib.resources import files

import av
import numpy as np
import pytest
from comfy_server import ComfyServer, add_model_files, add_stand_ins, message, with_tiny_models
from editor import open_editor
from PIL import Image

pytestmark = pytest.mark.browser
SCENE, PROMPT = "a quiet bay", "a quiet bay where a storm rolls in"
SMALL = {"width": 64, "height": 64, "resize_type.width": 128, "resize_type.height": 128}
SPLICE = """() => {
  let count = 0;
  for (const graph of [app.rootGraph, ...app.rootGraph.subgraphs.values()]) {
    for (const loader of graph.nodes.filter(node => /^(CLIP|LTXAVTextEncoder)Loader$/.test(node.type))) {
      const links = loader.outputs[0].links.map(id => graph.links.get(id));
      const targets = links.map(link => [graph.getNodeById(link.target_id), link.target_slot]);
      if (targets.every(([node]) => node.type.startsWith('TextGenerate'))) continue;  // an enhancer's own model
      const tpd = graph.add(LiteGraph.createNode('TPDGuidance'));
      loader.connect(0, tpd, 0);
      for (const [node, slot] of targets) tpd.connect(0, node, slot);
      count++;
    }
  }
  return count;
}"""


def read_template(name):
    return json.loads((files("comfyui_workflow_templates_json") / "templates" / f"{name}.json").read_text("utf-8"))


def most_used(rank):
    videos = [t for group in read_template("index") if group["type"] == "video" for t in group["templates"]]
    local = [template for template in videos if template.get("openSource") is not False]
    return sorted(local, key=lambda template: -template.get("usage", 0))[rank]["name"]


@pytest.fixture(scope="module")
def editor(comfy_install, tmp_path_factory):
    base = tmp_path_factory.mktemp("comfy")
    add_stand_ins(base)
    with ComfyServer(comfy_install, base, TPD_HOME=str(base)) as server, open_editor(server) as opened:
        if "MiniMaxH3ImageToVideo" not in server.first_info:
            pytest.skip("this ComfyUI is older than the templates")
        yield opened


def write_media(path):
    with av.open(path, "w") as file:
        video = file.add_stream("h264", 16, width=64, height=64) if path.suffix == ".mp4" else None
        audio = file.add_stream("aac" if video else "mp3", 32000, layout="stereo")
        for number in range(17 if video else 0):
            file.mux(video.encode(av.VideoFrame.from_image(Image.new("RGB", (64, 64), (9 * number, 0, 0)))))
        sound = av.AudioFrame.from_ndarray(np.zeros((2, 32000), np.float32), "fltp", "stereo")
        sound.sample_rate = 32000
        file.mux([*audio.encode(sound), *audio.encode(), *(video.encode() if video else ())])


def without_newer_nodes(graph):
    """Model patches that this ComfyUI lacks are passed by, and a loop becomes its one round."""
    missing = {node_id: graph.pop(node_id)["inputs"] for node_id in list(graph) if not graph[node_id].get("class_type")}
    # These hand one round's end on to the next, and give nothing in the first.
    carriers = [key for key, entry in graph.items() if entry["inputs"].keys() == {"switch", "on_false"}]
    for inputs in (entry["inputs"] for entry in graph.values()):
        for name, (source, _) in [item for item in inputs.items() if isinstance(item[1], list)]:
            if source in carriers:
                del inputs[name]
            elif source in missing:
                inputs[name] = missing[source].get("model") or missing[source].get("output_value") or name == "switch"
        if inputs.get("bit_depth") == "auto":
            inputs["bit_depth"] = 8
    return bool(missing)


def prepare(server, graph):
    for entry in graph.values():
        kind, inputs = entry["class_type"], entry["inputs"]
        inputs |= {name: side for name, side in SMALL.items() if name in inputs}
        if kind == "LoadImage":
            Image.effect_noise((64, 64), 50).convert("RGB").save(server.base / "input" / inputs["image"])
        elif kind in ("LoadVideo", "LoadAudio"):
            write_media(server.base / "input" / (inputs.get("file") or inputs["audio"]))
        elif kind == "PrimitiveStringMultiline":
            inputs["value"] = PROMPT
        for link in (inputs.get("positive"), inputs.get("conditioning")):
            source = graph[link[0]]["inputs"] if link else {}
            source |= {name: PROMPT for name in ("text", "prompt") if isinstance(source.get(name), str)}
    return with_tiny_models(server, graph)


@pytest.mark.parametrize("rank", range(10))
def test_tpd_corrects_the_first_steps_with_the_positives_own_pictures(editor, rank):
    name, server = most_used(rank), editor.server
    add_model_files(server, template := read_template(name))
    editor.open(template)
    assert editor.page.evaluate(SPLICE) == 1
    graph = editor.exported()
    needs_newer = without_newer_nodes(graph)
    server.ask("/free", {"free_memory": True})
    server.ask("/stand_ins/seen", {})
    answer = server.ask("/prompt", {"prompt": prepare(server, graph)})
    result = server.result(answer["prompt_id"])
    assert not answer["node_errors"] and result["status"]["completed"], message(result, "execution_error")

    (report,) = (output["tpd"][0] for output in result["outputs"].values() if "tpd" in output)
    print(f"\n{name}{' (without its newer nodes)' * needs_newer}: {report['text'].splitlines()[0]}")
    assert report["status"] == "guided" and report["text"].startswith(("TPD ran on steps 1 to", "TPD ran on step 1 "))
    seen = server.ask("/stand_ins/seen", {})
    (whole,) = (text for text in seen["encoded"] if text.endswith(PROMPT))
    assert whole.replace(PROMPT, SCENE) in seen["encoded"] and "" not in seen["encoded"]
    assert ("<picture" in whole) == ("h3" in name and "t2v" not in name)
    scene, *others = (call for call in seen["passes"] if call["sigma"] == seen["passes"][0]["sigma"])
    assert others and all(call["text"] != scene["text"] and call["pictures"] == scene["pictures"] for call in others)
    assert len(scene["pictures"]) > 1 or "t2v" in name or "ltx" in name  # LTX's picture is in the latent itself
