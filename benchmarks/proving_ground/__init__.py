"""A second test model, independent of the miniature and harder. It asks whether a push harms the picture."""
