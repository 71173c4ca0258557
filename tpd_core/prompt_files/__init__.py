"""Files of prompts: as people save them, and as public benchmarks ship them."""
