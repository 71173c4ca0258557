"""Pictures of what TPD did. They are drawn with Pillow, which ComfyUI already has."""
