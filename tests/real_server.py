"""Serves a real model on loopback with `transformers serve`."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from loopback import free_port


@contextmanager
def serving(model):
    """Gives the text of an endpoints.ini that names the server `real`."""
    port = free_port()
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--host", "127.0.0.1"]
    with subprocess.Popen([*command, "--port", str(port), "--device", "cpu", "--dtype", "float32"]) as server:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if server.poll() is not None or probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.5)
            yield f"[real]\nurl = http://127.0.0.1:{port}/v1\nmodel = {model}\ntimeout = 1200"
        finally:
            server.kill()
