"""Serves a real model on loopback."""

import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from loopback import free_port


@contextmanager
def served(command, model):
    """Gives the text of an endpoints.ini that names the server `real`."""
    port = free_port()
    with subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)]) as server:
        try:
            for _ in range(600):
                with suppress(OSError):
                    if server.poll() is not None or urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                        break
                time.sleep(0.5)
            yield f"[real]\nurl = http://127.0.0.1:{port}/v1\nmodel = {model}\ntimeout = 1200"
        finally:
            server.kill()


def serving(model):
    program = Path(sys.executable).with_name("transformers")
    return served([program, "serve", model, "--device", "cpu", "--dtype", "float32"], model)
