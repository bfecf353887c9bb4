"""One module per family of findings. Each keeps its explanation beside its logic."""
