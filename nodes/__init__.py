"""The ComfyUI nodes: thin translations between the host and tpd_core."""
