"""The prompt suite, batch runs over ComfyUI's HTTP API, and their reports."""
