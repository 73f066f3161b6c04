"""A recogniser on a grid of frozen features: its encoder, its heads, and their streaming graph."""
