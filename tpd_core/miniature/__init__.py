"""A tiny trained Wan model that tends to hold a scene and lose its event: a test rig and a tutorial."""
